// A switch reads the outer headers only; the MRC packet inside is payload to it.

parser FabricParser(packet_in packet, out headers_t hdr, inout metadata_t meta,
                    inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            ETHERTYPE_IPV6: ipv6;
            default: accept;
        }
    }

    state ipv6 {
        packet.extract(hdr.ipv6);
        transition select(hdr.ipv6.next_header) {
            PROTO_UDP: udp;
            PROTO_ROUTING: srh;
            default: accept;
        }
    }

    state udp {
        packet.extract(hdr.udp);
        transition accept;
    }

    state srh {
        packet.extract(hdr.srh);
        transition select(hdr.srh.segments_left) {
            0: accept;
            default: segments;
        }
    }

    state segments {
        packet.extract(hdr.later_segments, ((bit<32>) hdr.srh.segments_left - 1) * 128);
        packet.extract(hdr.next_segment);
        transition accept;
    }
}

control FabricDeparser(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}
