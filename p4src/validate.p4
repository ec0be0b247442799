// Refuses what is not a whole, well-formed IPv6 packet.

control Validate(in headers_t hdr, inout metadata_t meta, in standard_metadata_t std) {
    apply {
        if (std.parser_error != error.NoError) {
            meta.drop_reason = DROP_MALFORMED;
        } else if (!hdr.ipv6.isValid()) {
            meta.drop_reason = DROP_NOT_IPV6;
        } else if (hdr.ipv6.version != 6 ||
                   (bit<32>) hdr.ipv6.payload_length + ETHERNET_BYTES + IPV6_BYTES
                       > std.packet_length) {
            meta.drop_reason = DROP_MALFORMED;
        } else if (hdr.srh.isValid()) {
            bit<16> segments = (bit<16>) hdr.srh.last_entry + 1;
            if (hdr.srh.routing_type != ROUTING_SRH ||
                (bit<16>) hdr.srh.segments_left > segments ||
                segments * 2 > (bit<16>) hdr.srh.length ||
                ((bit<16>) hdr.srh.length + 1) * 8 > hdr.ipv6.payload_length) {
                meta.drop_reason = DROP_MALFORMED;
            }
        }
    }
}
