// Maps the DSCP to a queue. A DSCP with no entry is data that is never trimmed.

control Classify(in headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    @name(".control_class") action control_class() {
        std.priority = PRIORITY_CONTROL;
        meta.trimmable = false;
    }

    @name(".data_class") action data_class(bit<1> trimmable) {
        std.priority = PRIORITY_DATA;
        meta.trimmable = trimmable == 1;
    }

    @name(".traffic_class") table traffic_class {
        key = { hdr.ipv6.dscp: exact @name("dscp"); }
        actions = { control_class; data_class; }
        default_action = data_class(0);
        size = 64;
    }

    apply {
        traffic_class.apply();
    }
}
