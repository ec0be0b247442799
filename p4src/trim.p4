// Cuts a packet down to its headers and takes it out of the data class, so that the
// receiver learns of the loss.

// Inner IPv6, UDP, BTH, METH, TSETH and RETH. A probe is shorter, so it is never trimmed.
const bit<16> TRIM_KEEPS_BYTES = 40 + 8 + 12 + 4 + 4 + 16;

control Trim(inout headers_t hdr, inout standard_metadata_t std, in bit<6> trimmed_dscp) {
    @name(".port_trimmed") counter(MAX_PORTS, CounterType.packets) port_trimmed;

    apply {
        bit<16> kept = TRIM_KEEPS_BYTES;
        if (hdr.srh.isValid()) {
            kept = kept + ((bit<16>) hdr.srh.length + 1) * 8;
        }
        if (hdr.ipv6.payload_length > kept) {
            // truncate() counts the whole frame and fixes no length field. The inner
            // lengths stay as they were: the NACK reports the original UDP length.
            truncate(ETHERNET_BYTES + IPV6_BYTES + (bit<32>) kept);
            hdr.ipv6.payload_length = kept;
            hdr.ipv6.dscp = trimmed_dscp;
            std.priority = PRIORITY_CONTROL;
            port_trimmed.count((bit<32>) std.egress_spec);
        }
    }
}
