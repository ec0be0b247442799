// Plain IPv6 routing, for RoCE: the destination gives a group of equal-cost ports, and a hash
// of the flow picks one. The controller rewrites the groups when routing converges.

control Ecmp(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<16> group;
    bit<16> member;

    // A CRC is linear, so seeding it would leave every tier making the same choice for a flow,
    // and most paths unused. Multiplying by an odd number of the switch's own does not.
    @name(".set_group") action set_group(bit<16> id, bit<16> members, bit<32> multiplier) {
        bit<32> flow;
        hash(flow, HashAlgorithm.crc32, 32w0,
             { hdr.ipv6.src, hdr.ipv6.dst, hdr.udp.src_port, hdr.udp.dst_port }, 64w0x100000000);
        group = id;
        member = (bit<16>) ((((flow * multiplier) >> 16) * (bit<32>) members) >> 16);
    }

    @name(".route_to") action route_to(port_t port, mac_t next_mac) {
        std.egress_spec = port;
        hdr.ethernet.src = hdr.ethernet.dst;
        hdr.ethernet.dst = next_mac;
        hdr.ipv6.hop_limit = hdr.ipv6.hop_limit - 1;
    }

    @name(".unreachable") action unreachable() {
        meta.drop_reason = DROP_NO_ROUTE;
    }

    @name(".route") table route {
        key = { hdr.ipv6.dst: exact @name("dst"); }
        actions = { set_group; unreachable; }
        const default_action = unreachable();
        size = 65536;
    }

    @name(".ecmp_member") table ecmp_member {
        key = {
            group: exact @name("group");
            member: exact @name("member");
        }
        actions = { route_to; @defaultonly unreachable; }
        const default_action = unreachable();
        size = 65536;
    }

    apply {
        if (hdr.ipv6.hop_limit <= 1) {
            meta.drop_reason = DROP_HOP_LIMIT;
        } else {
            switch (route.apply().action_run) {
                set_group: { ecmp_member.apply(); }
            }
        }
    }
}
