-- A Wireshark dissector for MRC 1.0 (Multipath Reliable Connection), with SRv6 uSID paths.
--
-- A trimmed packet keeps its UDP length, and a trim NACK carries the data packet's. The stock
-- dissectors call both malformed, so this one looks at each frame first, and reads MRC itself
-- from the inner IP header on. The stock dissectors read what comes before, and all other traffic.
--
-- It keeps to what Lua 5.2, 5.3 and 5.4 share: no bit operators, and no `//`.

-- The plugin may be both installed and named with -X.
local found, loaded = pcall(Dissector.get, "mrc")
if found and loaded then return end

local mrc = Proto("mrc", "Multipath Reliable Connection")

mrc.prefs.trimmed_dscp = Pref.uint("DSCP of TRIMMED", 40, "Lengths show a trim in any other class")
mrc.prefs.lasthop_dscp = Pref.uint("DSCP of TRIMMED_LASTHOP", 42, "Set by the last switch")
mrc.prefs.udp_port = Pref.uint("UDP port", 4791, "4791 and 4971 are always taken for MRC's too")
mrc.prefs.check_icrc = Pref.bool("Check the ICRC", true, "It takes most of the time")

local IPV4_BYTES, IPV6_BYTES, UDP_BYTES, ICRC_BYTES = 20, 40, 8, 4
local UDP, ROUTING, SEGMENT_ROUTING = 17, 43, 4
-- What announces each version of IP: in a frame, and after an outer IPv6 header.
local ETHERTYPES, IP_PROTOCOLS = { [4] = 0x0800, [6] = 0x86dd }, { [4] = 4, [6] = 41 }
local VLAN_TAGS = { [0x8100] = true, [0x88a8] = true, [0x9100] = true }
local LOCATOR, PSNS = 0xfcbbbb00, 0x1000000
local MRC_PORTS = { [4791] = true, [4971] = true } -- The specification gives both.
local ACK, REQUEST, RESPONSE, SACK, NACK, PROBE = 0xd1, 0xd8, 0xd9, 0xdc, 0xdd, 0xde

local OPCODES = {
    [0xc6] = "Write First", [0xc7] = "Write Middle", [0xc8] = "Write Last",
    [0xc9] = "Write Last with Immediate", [0xca] = "Write Only",
    [0xcb] = "Write Only with Immediate", [ACK] = "ACK", [REQUEST] = "Endpoint Request",
    [RESPONSE] = "Endpoint Response", [SACK] = "SACK", [NACK] = "NACK",
    [PROBE] = "Reliability Probe",
}
local SYNDROMES = {
    [0x1f] = "success", [0x61] = "invalid request", [0x62] = "remote access error",
    [0x63] = "remote operational error",
}
local REASONS = {
    [0x01] = "TRIMMED", [0x02] = "TRIMMED_LASTHOP", [0x06] = "NO_BITMAP",
    [0x07] = "NO_PKT_BUFFER", [0x0a] = "NO_RESOURCE", [0x0b] = "PSN_OOR_WINDOW",
    [0x19] = "UNEXP_EVENT",
}
local MARKS = { [0] = "clean", [1] = "skip once", [2] = "always skip" }
local OPERATIONS = { [0] = "port status", [1] = "EV probe" }
local RESOLUTIONS = { [0] = "128 ns", [1] = "opaque" }

---------------------------------------------------------------------------------------------
-- Fields and headers

local fields = {}
local function field(kind, name, ...)
    fields[name] = ProtoField[kind]("mrc." .. name, ...)
    return fields[name]
end

field("string", "route", "Route still to go")
field("uint16", "usid", "uSID", base.HEX)
field("string", "hop", "Hop")
field("uint32", "ev", "Entropy value", base.HEX)
field("uint16", "plane", "Plane")
field("uint16", "path", "Path in the plane")
field("uint8", "dscp", "DSCP, outermost")
field("ipv6", "src", "Source")
field("ipv6", "dst", "Destination")
field("ipv4", "ip.src", "Source")
field("ipv4", "ip.dst", "Destination")
field("string", "src_nic", "Source NIC")
field("string", "dst_nic", "Destination NIC")
field("bool", "trimmed", "Trimmed")
field("bool", "retransmitted", "Retransmitted")
field("bool", "ecn_marked", "ECN-marked")
field("string", "sack.ranges", "PSNs in the bitmap")
field("uint24", "sack.psn", "Acknowledged PSN")
field("uint24", "sack.trigger_psn", "PSN that drew this SACK")
field("uint16", "sack.probe_id", "Probe that drew this SACK")
field("bytes", "payload", "Payload")
field("uint32", "payload_length", "Payload length as sent")
field("uint32", "icrc", "ICRC", base.HEX)
field("uint8", "icrc.status", "ICRC status", base.DEC, { [0] = "bad", [1] = "good" })

-- Each row is bits, name, label and options. A row with no name is reserved.
local function header(title, prefix, rows)
    local parts, at = {}, 0
    for _, row in ipairs(rows) do
        local bits, name = row[1], row[2]
        if name then
            local first, skip = math.floor(at / 8), at % 8
            local bytes = math.ceil((skip + bits) / 8)
            local mask = bits < 8 * bytes and math.floor((2 ^ bits - 1) * 2 ^ (8 * bytes - skip - bits))
            local kind = (row.signed and "int" or "uint") .. 8 * bytes
            local shown = row.hex and base.HEX or base.DEC
            parts[#parts + 1] = {
                name = name, first = first, bytes = bytes, skip = skip, bits = bits,
                signed = row.signed,
                field = field(kind, prefix .. name, row[3], shown, row.names, mask or nil),
            }
        end
        at = at + bits
    end
    return { title = title, parts = parts, bytes = math.floor(at / 8) }
end

local function with_timestamp(rows)
    rows[#rows + 1] = { 16, "timestamp", "Timestamp" }
    rows[#rows + 1] = { 1, "tsr", "Timestamp resolution", names = RESOLUTIONS }
    rows[#rows + 1] = { 11 }
    rows[#rows + 1] = { 4, "ftype", "Format type" }
    return rows
end

local ENTROPY = { 32, "entropy", "Echoed entropy value", hex = true }
local SPDCID, DPDCID = { 16, "spdcid", "Source PDC ID" }, { 16, "dpdcid", "Destination PDC ID" }
local CC_TYPE, CC_FLAGS = { 4, "cc_type", "CC type" }, { 4, "cc_flags", "CC flags" }
local VENDOR, TIMESTAMP = { 8, "vendor", "Vendor" }, { 16, "timestamp", "Echoed timestamp" }
local OPERATION = { 2, "op", "Operation", names = OPERATIONS }

local IPV4 = header("IPv4", "ip.", {
    { 8 }, { 8, "dsfield", "Differentiated services", hex = true }, { 16, "len", "Total length" },
    { 16, "id", "Identification", hex = true }, { 16 }, { 8, "ttl", "Time to live" }, { 8 },
    { 16, "checksum", "Header checksum", hex = true }, { 64 },
})
local IPV6 = header("Inner IPv6", "ipv6.", {
    { 4 }, { 8, "tclass", "Traffic class", hex = true }, { 20, "flow", "Flow label", hex = true },
    { 16, "plen", "Payload length" }, { 8 }, { 8, "hlim", "Hop limit" }, { 256 },
})
local UDPH = header("UDP", "udp.", {
    { 16, "srcport", "Source port" }, { 16, "dstport", "Destination port" },
    { 16, "length", "Length" }, { 16, "checksum", "Checksum", hex = true },
})
local BTH = header("BTH: base transport header", "", {
    { 8, "opcode", "Opcode", hex = true, names = OPCODES }, { 1, "se", "Solicited event" },
    { 1, "mig", "Migration" }, { 2, "pad", "Pad count" }, { 4, "tver", "Header version" },
    { 16, "pkey", "Partition key", hex = true }, { 8 }, { 24, "dqp", "Destination QP" },
    { 1, "ackreq", "Acknowledge request" }, { 1 }, { 1, "rtx", "Retransmission, or its echo" },
    { 1, "ts", "Timestamp header present" }, { 4 }, { 24, "psn", "PSN" },
})
local METH = header("METH: message header", "meth.", {
    { 16, "rqmsn", "Receive queue MSN" }, { 16, "msn", "MSN" },
})
local TSETH = header("TSETH: timestamp header", "tseth.", with_timestamp({}))
local RETH = header("RETH: RDMA header", "reth.", {
    { 64, "va", "Virtual address", hex = true }, { 32, "rkey", "Remote key", hex = true },
    { 32, "dmalen", "Message length" },
})
local IMMDT = header("ImmDt: immediate data", "immdt.", { { 32, "value", "Value", hex = true } })
local CONTROL_HEADERS = {
    [ACK] = { header("AETH: acknowledgement", "aeth.", {
        { 8, "syndrome", "Syndrome", hex = true, names = SYNDROMES }, { 24, "msn", "MSN" },
    }) },
    [SACK] = { header("SETH: selective acknowledgement", "seth.", {
        { 9 }, { 2, "m", "Mark", names = MARKS }, { 3 }, { 1, "pr", "Probe reply" }, { 1 },
        { 16, "ack_psn_offset", "ACK PSN offset", signed = true }, ENTROPY, SPDCID, DPDCID, { 8 },
        { 24, "cack_psn", "Cumulative PSN" }, CC_TYPE, CC_FLAGS, { 8, "mpr", "Maximum PSN range" },
        { 16, "sack_offset", "Bitmap offset", signed = true }, { 64, "bitmap", "Bitmap", hex = true },
    }), header("CC_STATE: congestion state", "cc_state.", {
        TIMESTAMP, { 1 }, { 15, "ooo_count", "Packets held out of order" },
        { 1, "restore_cwnd", "Restore window" }, { 7, "rcv_cwnd_pen", "Window penalty" },
        { 24, "rcvd_bytes", "Received, in units of 256 bytes" },
    }) },
    [NACK] = { header("NETH: negative acknowledgement", "neth.", {
        { 16 }, { 8, "reason", "Reason", hex = true, names = REASONS }, VENDOR, ENTROPY, SPDCID,
        DPDCID, { 8 }, { 24, "nack_psn", "PSN refused" }, CC_TYPE, CC_FLAGS, { 8 }, TIMESTAMP,
    }) },
    [PROBE] = { header("PETH: reliability probe", "peth.", with_timestamp({
        { 24 }, VENDOR, { 16, "probe_id", "Probe ID" }, { 16 }, SPDCID, DPDCID,
    })) },
    [REQUEST] = { header("ERTH: endpoint request", "erth.", with_timestamp({
        { 14 }, OPERATION, { 8 }, VENDOR, { 32, "port_mask", "Ports up", hex = true }, { 32 },
    })) },
    [RESPONSE] = { header("EETH: endpoint response", "eeth.", {
        { 12 }, OPERATION, { 210 }, TIMESTAMP, { 48 },
    }) },
}
mrc.fields = fields

local function note(name, text, group, severity)
    return ProtoExpert.new("mrc.expert." .. name, text, expert.group[group], expert.severity[severity])
end
local notes = {
    trimmed = note("trimmed", "A switch trimmed this packet", "SEQUENCE", "NOTE"),
    retransmitted = note("retransmitted", "Retransmission", "SEQUENCE", "NOTE"),
    nack = note("nack", "NACK", "SEQUENCE", "NOTE"),
    nak = note("nak", "The responder refused a message", "RESPONSE_CODE", "WARN"),
    icrc = note("bad_icrc", "Bad ICRC", "CHECKSUM", "ERROR"),
    length = note("bad_length", "The length does not fit the opcode", "MALFORMED", "ERROR"),
}
mrc.experts = notes

---------------------------------------------------------------------------------------------
-- The ICRC: CRC-32, four bytes at a step

local bxor, WORD = bit.bxor, 4294967296
local crc0, crc1, crc2, crc3 = {}, {}, {}, {}
for byte = 0, 255 do
    local crc = byte
    for _, step in ipairs({ crc0, crc1, crc2, crc3 }) do
        for _ = 1, 8 do crc = bxor(bit.rshift(crc, 1), crc % 2 * 0xedb88320) end
        step[byte] = crc
    end
end

-- What a switch may change counts as all ones. The packet is a whole number of words.
local function icrc_of(tvb, packet)
    local ones = string.char(0xff)
    local ip = tvb:raw(packet.inner, packet.udp - packet.inner)
    local rest = tvb:raw(packet.udp, packet.icrc - packet.udp)
    if packet.version == 6 then
        ip = string.char(0x6f) .. ones:rep(3) .. ip:sub(5, 7) .. ones .. ip:sub(9)
    else
        ip = ip:sub(1, 1) .. ones .. ip:sub(3, 8) .. ones .. ip:sub(10, 10) .. ones:rep(2) .. ip:sub(13)
    end
    local text = ones:rep(8) .. ip .. rest:sub(1, 6) .. ones:rep(2) .. rest:sub(9, 12) .. ones .. rest:sub(14)
    local crc, byte = -1, string.byte
    for at = 1, #text, 4 do
        local a, b, c, d = byte(text, at, at + 3)
        local word = bxor(crc, a + b * 0x100 + c * 0x10000 + d * 0x1000000) % WORD
        local low = word % 0x10000
        local high = (word - low) / 0x10000
        a, c = low % 0x100, high % 0x100
        crc = bxor(crc3[a], crc2[(low - a) / 0x100], crc1[c], crc0[(high - c) / 0x100])
    end
    return bit.bnot(crc) % WORD
end

---------------------------------------------------------------------------------------------
-- Recognising MRC

local function headers_after_bth(opcode, timed)
    if CONTROL_HEADERS[opcode] then return CONTROL_HEADERS[opcode] end
    local list = timed and { METH, TSETH, RETH } or { METH, RETH }
    if opcode == 0xc9 or opcode == 0xcb then list[#list + 1] = IMMDT end
    return list
end

-- An IP header's version, its protocol, and the offsets of its payload and of its end. It is nil
-- for a fragment, and for a header that the capture does not hold.
local function read_ip(tvb, at)
    if tvb:len() < at + IPV4_BYTES then return nil end
    local version, words = tvb(at, 1):bitfield(0, 4), tvb(at, 1):bitfield(4, 4)
    if version == 6 then
        return 6, tvb(at + 6, 1):uint(), at + IPV6_BYTES, at + IPV6_BYTES + tvb(at + 4, 2):uint()
    elseif version == 4 and 4 * words >= IPV4_BYTES and tvb(at + 6, 2):bitfield(2, 14) == 0 then
        return 4, tvb(at + 9, 1):uint(), at + 4 * words, at + tvb(at + 2, 2):uint()
    end
end

-- Where the headers of a UDP packet lie, with or without an outer IPv6 header and an SRH.
local function locate_udp(tvb, outer)
    local version, protocol, at, outer_end = read_ip(tvb, outer)
    local outer_version, inner, inner_end, srh = version, outer, outer_end, nil
    if version == 6 and protocol ~= UDP then
        if protocol == ROUTING and at + 8 <= tvb:len() and tvb(at + 2, 1):uint() == SEGMENT_ROUTING then
            srh, protocol, at = at, tvb(at, 1):uint(), at + 8 * tvb(at + 1, 1):uint() + 8
        end
        local announced = protocol
        inner = at
        version, protocol, at, inner_end = read_ip(tvb, inner)
        if IP_PROTOCOLS[version] ~= announced then return nil end
    end
    -- The ports and the length are the least that tells anything.
    if protocol ~= UDP or tvb:len() < at + 6 then return nil end
    local class = tvb(outer, 2):bitfield(outer_version == 6 and 4 or 8, 8)
    return {
        outer = outer, srh = srh, inner = inner, udp = at, bth = at + UDP_BYTES, version = version,
        outer_end = outer_end, inner_end = inner_end, udp_end = at + tvb(at + 4, 2):uint(),
        -- Where the packet ended on the wire, whatever the capture kept of it.
        wire_end = math.min(outer_end, inner_end, tvb:reported_len()),
        dscp = math.floor(class / 4), marked = class % 4 == 3, headers = {},
    }
end

-- A switch that trims leaves the UDP length, and corrects the outermost IP length. Once an outer
-- header is stripped, no length is correct, and the sign is that no payload is left.
local function is_trimmed(tvb, packet, payload_at)
    if not packet.is_data and packet.opcode ~= PROBE then return false end
    if packet.dscp == mrc.prefs.trimmed_dscp or packet.dscp == mrc.prefs.lasthop_dscp then return true end
    return packet.wire_end < packet.udp_end
        and (packet.outer_end <= tvb:reported_len() or packet.wire_end <= payload_at)
end

-- Adds what follows from the BTH and the lengths.
local function measure(tvb, packet)
    local bth = packet.bth
    packet.is_data = not CONTROL_HEADERS[packet.opcode]
    packet.headers = headers_after_bth(packet.opcode, tvb(bth + 8, 1):bitfield(3, 1) == 1)
    local payload_at = bth + BTH.bytes
    for _, each in ipairs(packet.headers) do payload_at = payload_at + each.bytes end
    local sent_end = packet.opcode == NACK and packet.inner_end or packet.udp_end
    local spare = sent_end - ICRC_BYTES - payload_at
    packet.icrc = sent_end - ICRC_BYTES
    packet.payload_bytes = spare - tvb(bth + 1, 1):bitfield(2, 2)
    packet.trimmed = is_trimmed(tvb, packet, payload_at)
    packet.fits = packet.payload_bytes >= 0 and spare % 4 == 0 and (packet.is_data or spare == 0)
        and (packet.trimmed or sent_end == packet.inner_end and sent_end == packet.wire_end)
    -- A capture with a snap length ends early too, and that is no fault of the packet.
    packet.has_icrc = packet.fits and not packet.trimmed and sent_end <= tvb:len()
end

local function has_good_icrc(tvb, packet)
    return packet.has_icrc and icrc_of(tvb, packet) == tvb(packet.icrc, ICRC_BYTES):le_uint()
end

-- QUIC also starts with MRC's opcodes. Over IPv6 only MRC and tunnels omit the UDP checksum, but
-- over IPv4 any sender may, so there it takes an ICRC or a trim as well.
local function is_plausible(tvb, packet)
    return packet.fits and tvb(packet.udp + 6, 2):uint() == 0 and tvb(packet.bth + 1, 1):bitfield(4, 4) == 0
        and (packet.version == 6 or packet.wire_end < packet.udp_end or has_good_icrc(tvb, packet))
end

-- Where the parts of an MRC packet lie, or nil if the IP packet at `outer` is something else.
local function locate(tvb, outer)
    local packet = locate_udp(tvb, outer)
    if not packet then return nil end
    local port = tvb(packet.udp + 2, 2):uint()
    local on_port = MRC_PORTS[port] or port == mrc.prefs.udp_port
    if tvb:len() <= packet.bth then
        -- RoCE shares the port, but only MRC has a UDP length that passes the packet's end.
        return on_port and tvb:len() < packet.wire_end and packet.wire_end < packet.udp_end and packet or nil
    end
    packet.opcode = tvb(packet.bth, 1):uint()
    if not OPCODES[packet.opcode] then return nil end
    if packet.bth + BTH.bytes <= tvb:len() then
        measure(tvb, packet)
    elseif packet.bth + BTH.bytes > packet.wire_end then
        packet.fits = false
    end
    return (on_port or is_plausible(tvb, packet)) and packet or nil
end

---------------------------------------------------------------------------------------------
-- Showing it

local function derived(tree, name, range, value)
    return tree:add(fields[name], range, value):set_generated()
end

-- Adds the fields that the capture holds, and puts each of up to 32 bits in `values`, by name.
local function add_header(tree, tvb, at, layout, values)
    local held = math.min(layout.bytes, tvb:len() - at)
    if held <= 0 then return nil end
    local subtree = tree:add(tvb(at, held), layout.title)
    for _, part in ipairs(layout.parts) do
        if part.first + part.bytes > held then break end
        local range = tvb(at + part.first, part.bytes)
        subtree:add(part.field, range)
        if part.signed then
            values[part.name] = range:int()
        elseif part.bits <= 32 then
            values[part.name] = range:bitfield(part.skip, part.bits)
        end
    end
    return subtree
end

-- In an Octoplane Clos a uSID reads in hex as role, plane and index.
local function hop_name(usid, is_ours)
    local role, plane = math.floor(usid / 0x1000), math.floor(usid / 0x100) % 16
    local index = role % 2 * 0x100 + usid % 0x100
    if not is_ours or role < 0xa then return string.format("node-%04x", usid) end
    if role >= 0xe then return string.format("downlink-%d", index) end
    return string.format("p%d-t%d-%d", plane, role >= 0xc and 1 or 0, index)
end

local function add_route(tree, tvb, packet)
    local containers, ranges, names = { packet.outer + 24 }, {}, {}
    for segment = (packet.srh and tvb(packet.srh + 3, 1):uint() or 0) - 1, 0, -1 do
        local at = packet.srh + 8 + 16 * segment
        if at + 16 <= packet.inner then containers[#containers + 1] = at end
    end
    for _, at in ipairs(containers) do
        for slot = at + 4, at + 14, 2 do
            local range = tvb(slot, 2)
            if range:uint() == 0 then break end
            ranges[#ranges + 1] = range
            names[#ranges] = hop_name(range:uint(), tvb(at, 4):uint() == LOCATOR)
        end
    end
    local route = derived(tree, "route", tvb(containers[1], 16), table.concat(names, " > "))
    for position, range in ipairs(ranges) do
        local item = route:add(fields.usid, range):append_text(" (" .. names[position] .. ")")
        derived(item, "hop", range, names[position])
    end
end

local function add_address(tree, name, range)
    tree:add(fields[name], range)
    if range:bytes():tohex():find("^FD00" .. ("0"):rep(20)) and range(12, 4):uint() >= 0x10000 then
        local nic = string.format("nic%d", range(12, 4):uint() - 0x10000)
        derived(tree, name .. "_nic", range, nic)
        return nic
    end
    return tostring(range:ipv6())
end

-- Adds the inner IP header, and returns its two ends as text.
local function add_ip(tree, tvb, pinfo, packet)
    local at = packet.inner
    if packet.version == 4 then
        local subtree, src, dst = add_header(tree, tvb, at, IPV4, {}), tvb(at + 12, 4), tvb(at + 16, 4)
        subtree:add(fields["ip.src"], src)
        subtree:add(fields["ip.dst"], dst)
        pinfo.src, pinfo.dst = src:ipv4(), dst:ipv4()
        return tostring(src:ipv4()) .. " > " .. tostring(dst:ipv4())
    end
    local subtree, src, dst = add_header(tree, tvb, at, IPV6, {}), tvb(at + 8, 16), tvb(at + 24, 16)
    pinfo.src, pinfo.dst = src:ipv6(), dst:ipv6()
    return add_address(subtree, "src", src) .. " > " .. add_address(subtree, "dst", dst)
end

-- Adds the entropy value, and returns it as text. IPv4 has no flow label to hold a plane.
local function add_entropy(tree, tvb, packet)
    local port = tvb(packet.udp, 2)
    if packet.version == 4 then
        derived(tree, "ev", port, port:uint())
        return string.format("EV 0x%04x", port:uint())
    end
    local label = tvb(packet.inner + 2, 2)
    local plane, path = label:uint(), port:uint() % 0x4000
    local ev = derived(tree, "ev", port, plane * 0x10000 + port:uint())
    derived(ev, "plane", label, plane)
    derived(ev, "path", port, path)
    return string.format("plane %d path %d", plane, path)
end

local function add_sack(tree, seth, values)
    local bitmap, runs, psns, start = seth(20, 8), {}, {}, nil
    local function psn(offset) return (values.cack_psn + values.sack_offset + offset) % PSNS end
    for offset = 0, 64 do
        if offset < 64 and bitmap(7 - math.floor(offset / 8), 1):bitfield(7 - offset % 8, 1) == 1 then
            start = start or offset
            psns[#psns + 1] = psn(offset)
        elseif start then
            runs[#runs + 1] = string.format(start == offset - 1 and "%d" or "%d-%d", psn(start), psn(offset - 1))
            start = nil
        end
    end
    local ranges = table.concat(runs, " ")
    if #runs > 0 then
        local item = derived(tree, "sack.ranges", bitmap, ranges)
        for _, each in ipairs(psns) do derived(item, "sack.psn", bitmap, each) end
    end
    local text = string.format("SACK through %d", values.cack_psn)
    if #psns > 0 and psns[#psns] ~= values.cack_psn then text = text .. ", bitmap " .. ranges end
    if values.pr == 1 then
        derived(tree, "sack.probe_id", seth(2, 2), seth(2, 2):uint())
        text = text .. string.format(", for probe %d", seth(2, 2):uint())
    else
        derived(tree, "sack.trigger_psn", seth(2, 2), (values.cack_psn + values.ack_psn_offset) % PSNS)
    end
    return text .. (values.m ~= 0 and " [" .. (MARKS[values.m] or "reserved mark") .. "]" or "")
end

-- Adds what follows from a control packet's fields, and returns its summary.
local function add_control(tree, first_header, values)
    local opcode = values.opcode
    if opcode == SACK then return add_sack(tree, first_header, values) end
    if opcode == PROBE then return string.format("Reliability Probe %d", values.probe_id) end
    if opcode == NACK then
        local reason = REASONS[values.reason] or string.format("0x%02x", values.reason)
        tree:add_proto_expert_info(notes.nack, "NACK " .. reason)
        return string.format("NACK %s PSN %d", reason, values.nack_psn)
    end
    if opcode == ACK then
        if values.syndrome < 0x20 then return string.format("ACK through %d", values.psn) end
        tree:add_proto_expert_info(notes.nak)
        return string.format("NAK (%s) PSN %d", SYNDROMES[values.syndrome] or "unknown", values.psn)
    end
    local ports = opcode == REQUEST and values.op == 0 and string.format(", ports up 0x%x", values.port_mask)
    return OPCODES[opcode] .. ": " .. (OPERATIONS[values.op] or "reserved") .. (ports or "")
end

local function add_icrc(tree, tvb, packet)
    local range = tvb(packet.icrc, ICRC_BYTES)
    local item = tree:add_le(fields.icrc, range)
    if not mrc.prefs.check_icrc then return true end
    local good = has_good_icrc(tvb, packet)
    derived(item, "icrc.status", range, good and 1 or 0)
    item:append_text(good and " [correct]" or " [incorrect]")
    if not good then item:add_proto_expert_info(notes.icrc) end
    return good
end

local function dissect(tvb, pinfo, root, packet)
    local values, tags, class = {}, "", tvb(packet.outer, 2)
    local tree = root:add(mrc, tvb(packet.inner))
    local function tag(name, range, text)
        local item = derived(tree, name, range, true)
        if notes[name] then item:add_proto_expert_info(notes[name]) end
        tags = tags .. " [" .. text .. "]"
    end

    if packet.inner > packet.outer then add_route(tree, tvb, packet) end
    local entropy = add_entropy(tree, tvb, packet)
    derived(tree, "dscp", class, packet.dscp)
    local ends = add_ip(tree, tvb, pinfo, packet)
    add_header(tree, tvb, packet.udp, UDPH, values)
    add_header(tree, tvb, packet.bth, BTH, values)
    local at = packet.bth + BTH.bytes
    for _, layout in ipairs(packet.headers) do
        add_header(tree, tvb, at, layout, values)
        at = at + layout.bytes
    end

    local summary = (OPCODES[values.opcode] or "Packet") .. (values.psn and " PSN " .. values.psn or "")
    if at <= tvb:len() and not packet.is_data then
        summary = add_control(tree, tvb(packet.bth + BTH.bytes), values)
    end
    if packet.trimmed then
        tag("trimmed", class, packet.dscp == mrc.prefs.lasthop_dscp and "trimmed, last hop" or "trimmed")
    end
    if packet.is_data and values.rtx == 1 then tag("retransmitted", tvb(packet.bth + 8, 1), "retransmitted") end
    if packet.marked then tag("ecn_marked", class, "ECN") end
    if tvb:len() < math.min(at, packet.wire_end) then tags = tags .. " [headers cut by the capture]" end
    -- It is nil when the capture holds too little to tell.
    if packet.fits == false then
        tree:add_proto_expert_info(notes.length)
        tags = tags .. " [bad length]"
    elseif packet.is_data then
        derived(tree, "payload_length", tvb(packet.udp + 4, 2), packet.payload_bytes)
    end
    if packet.has_icrc then
        if packet.payload_bytes > 0 then tree:add(fields.payload, tvb(at, packet.payload_bytes)) end
        if not add_icrc(tree, tvb, packet) then tags = tags .. " [bad ICRC]" end
    end

    tree:append_text(", " .. summary .. tags)
    pinfo.cols.protocol = "MRC"
    local qp = values.dqp and " QP " .. values.dqp or ""
    pinfo.cols.info = string.format("%s%s %s%s, %s", ends, qp, summary, tags, entropy)
end

---------------------------------------------------------------------------------------------
-- Taking over from the stock dissectors
--
-- Lua must never call a stock dissector. In Wireshark 4.0, one that meets the end of a cut capture
-- throws past Lua's frames, and some dozens of such packets overflow Lua's stack. So a hook looks
-- at each frame first. For an MRC frame, it puts this dissector in the place of the stock one
-- that would get the inner IP header, until that header comes.

local BY_ETHERTYPE, BY_IP_PROTOCOL = DissectorTable.get("ethertype"), DissectorTable.get("ip.proto")
local claim, is_ethernet = nil, false

local function release()
    local held = claim
    claim = nil
    if held then held.lookup:add(held.key, held.stock) end
    return held
end

local function claim_if_mrc(tvb, outer)
    local packet = locate(tvb, outer)
    if not packet then return end
    local lookup, key = BY_ETHERTYPE, ETHERTYPES[packet.version]
    if packet.inner > outer then lookup, key = BY_IP_PROTOCOL, IP_PROTOCOLS[packet.version] end
    local stock = lookup:get_dissector(key)
    if not stock then return end
    claim = { lookup = lookup, key = key, stock = stock, tvb = tvb, packet = packet }
    lookup:add(key, mrc)
end

function mrc.dissector(tvb, pinfo, tree)
    local held = release()
    if not held then return 0 end
    dissect(held.tvb, pinfo, tree, held.packet)
    return tvb:len()
end

mrc:register_heuristic("eth", function(tvb)
    release()
    is_ethernet = true
    for at = 12, tvb:len() - 2, 4 do
        local ethertype = tvb(at, 2):uint()
        if ethertype == ETHERTYPES[4] or ethertype == ETHERTYPES[6] then claim_if_mrc(tvb, at + 2) end
        if not VLAN_TAGS[ethertype] then break end
    end
    return false
end)

-- Other link types have no such hook, so there MRC is read after the stock dissectors have run.
-- These are the lengths of the two "cooked" headers of `tcpdump -i any`, and of none for raw IP.
local OTHER_LINK_HEADERS = { 16, 20, 0 }
local afterwards = Proto("mrc_other_links", "MRC without an Ethernet header")

function afterwards.dissector(tvb, pinfo, tree)
    -- A damaged outer header may have stopped the stock dissector short of the claim.
    release()
    if is_ethernet then
        is_ethernet = false
        return
    end
    for _, length in ipairs(OTHER_LINK_HEADERS) do
        local packet = locate(tvb, length)
        if packet then return dissect(tvb, pinfo, tree, packet) end
    end
end

register_postdissector(afterwards)
