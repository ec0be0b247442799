-- A Wireshark dissector for MRC 1.0 (Multipath Reliable Connection), with SRv6 uSID paths.
--
-- A trimmed packet keeps its inner IPv6 and UDP lengths, and a trim NACK carries the data
-- packet's UDP length. The stock dissectors call both malformed, so this one looks at each
-- IPv6 packet first, reads MRC from the inner IPv6 header on, and hands back all the rest.
--
-- It keeps to what Lua 5.2, 5.3 and 5.4 share: no bit operators, and no `//`.

-- The plugin may be both installed and named with -X.
local found, loaded = pcall(Dissector.get, "mrc")
if found and loaded then return end

local mrc = Proto("mrc", "Multipath Reliable Connection")
local demux = Proto("ipv6_demux", "IPv6 demultiplexer for MRC")
local stock_ipv6 = Dissector.get("ipv6")

mrc.prefs.trimmed_dscp = Pref.uint("DSCP of TRIMMED", 40, "Set by a switch that trims")
mrc.prefs.lasthop_dscp = Pref.uint("DSCP of TRIMMED_LASTHOP", 42, "Set by the last switch")
mrc.prefs.check_icrc = Pref.bool("Check the ICRC", true, "It takes most of the time")

local IPV6_BYTES, UDP_BYTES, ICRC_BYTES = 40, 8, 4
local UDP, IPV6_IN_IPV6, ROUTING, SEGMENT_ROUTING = 17, 41, 43, 4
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

local INNER = header("Inner IPv6", "ipv6.", {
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
local function icrc_of(packet)
    local ones = string.char(0xff)
    local text = ones:rep(8) .. string.char(0x6f) .. ones:rep(3) .. packet:sub(5, 7) .. ones
        .. packet:sub(9, 46) .. ones:rep(2) .. packet:sub(49, 52) .. ones .. packet:sub(54)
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

-- Where the parts of an MRC packet lie in an IPv6 packet, or nil if it is something else.
local function locate(tvb)
    local size, inner, srh = tvb:len(), 0, nil
    if size < IPV6_BYTES + UDP_BYTES + BTH.bytes then return nil end
    local protocol = tvb(6, 1):uint()
    if protocol ~= UDP then
        inner = IPV6_BYTES
        if protocol == ROUTING and tvb(inner + 2, 1):uint() == SEGMENT_ROUTING then
            srh, protocol = inner, tvb(inner, 1):uint()
            inner = inner + 8 * tvb(inner + 1, 1):uint() + 8
        end
        if protocol ~= IPV6_IN_IPV6 then return nil end
    end
    local udp = inner + IPV6_BYTES
    local bth = udp + UDP_BYTES
    if size < bth + BTH.bytes or tvb(inner + 6, 1):uint() ~= UDP then return nil end
    local opcode = tvb(bth, 1):uint()
    if not OPCODES[opcode] then return nil end

    local dscp = tvb(0, 2):bitfield(4, 6)
    local packet = {
        inner = inner, srh = srh, dscp = dscp, is_data = not CONTROL_HEADERS[opcode],
        trimmed = dscp == mrc.prefs.trimmed_dscp or dscp == mrc.prefs.lasthop_dscp,
        headers = headers_after_bth(opcode, tvb(bth + 8, 1):bitfield(3, 1) == 1),
        icrc = udp + tvb(inner + 4, 2):uint() - ICRC_BYTES,
    }
    local spare = packet.icrc - bth - BTH.bytes
    for _, each in ipairs(packet.headers) do spare = spare - each.bytes end
    packet.payload_bytes = spare - tvb(bth + 1, 1):bitfield(2, 2)
    packet.fits = packet.payload_bytes >= 0 and spare % 4 == 0 and (packet.is_data or spare == 0)
        and (packet.trimmed or packet.icrc + ICRC_BYTES <= tvb:reported_len())
    -- QUIC also starts with such bytes, but over IPv6 only MRC and tunnels omit the checksum.
    local plausible = packet.fits and tvb(udp + 6, 2):uint() == 0 and tvb(bth + 1, 1):bitfield(4, 4) == 0
    return (plausible or MRC_PORTS[tvb(udp + 2, 2):uint()]) and packet or nil
end

---------------------------------------------------------------------------------------------
-- Showing it

local function derived(tree, name, range, value)
    return tree:add(fields[name], range, value):set_generated()
end

-- Also puts each field of up to 32 bits in `values`, by name.
local function add_header(tree, tvb, at, layout, values)
    local subtree = tree:add(tvb(at, layout.bytes), layout.title)
    for _, part in ipairs(layout.parts) do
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
    local containers, ranges, names = { 24 }, {}, {}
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
    local route = derived(tree, "route", tvb(24, 16), table.concat(names, " > "))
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
    local good = icrc_of(tvb:raw(packet.inner, packet.icrc - packet.inner)) == range:le_uint()
    derived(item, "icrc.status", range, good and 1 or 0)
    item:append_text(good and " [correct]" or " [incorrect]")
    if not good then item:add_proto_expert_info(notes.icrc) end
    return good
end

local function dissect(tvb, pinfo, root, packet)
    local inner, values, tags = packet.inner, {}, ""
    local tree = root:add(mrc, tvb(inner))
    local function tag(name, range, text)
        local item = derived(tree, name, range, true)
        if notes[name] then item:add_proto_expert_info(notes[name]) end
        tags = tags .. " [" .. text .. "]"
    end

    if inner > 0 then add_route(tree, tvb, packet) end
    local label, port = tvb(inner + 2, 2), tvb(inner + IPV6_BYTES, 2)
    local plane, path = label:uint(), port:uint() % 0x4000
    local ev = derived(tree, "ev", port, plane * 0x10000 + port:uint())
    derived(ev, "plane", label, plane)
    derived(ev, "path", port, path)
    derived(tree, "dscp", tvb(0, 2), packet.dscp)

    local addresses = add_header(tree, tvb, inner, INNER, values)
    pinfo.src, pinfo.dst = tvb(inner + 8, 16):ipv6(), tvb(inner + 24, 16):ipv6()
    local ends = add_address(addresses, "src", tvb(inner + 8, 16)) .. " > "
        .. add_address(addresses, "dst", tvb(inner + 24, 16))
    add_header(tree, tvb, inner + IPV6_BYTES, UDPH, values)
    add_header(tree, tvb, inner + IPV6_BYTES + UDP_BYTES, BTH, values)
    local after_bth = inner + IPV6_BYTES + UDP_BYTES + BTH.bytes
    local at, whole = after_bth, true
    for _, layout in ipairs(packet.headers) do
        whole = whole and at + layout.bytes <= tvb:len()
        if whole then add_header(tree, tvb, at, layout, values) end
        at = at + layout.bytes
    end

    local summary = string.format("%s PSN %d", OPCODES[values.opcode], values.psn)
    if whole and not packet.is_data then summary = add_control(tree, tvb(after_bth), values) end
    if packet.trimmed then
        tag("trimmed", tvb(0, 2), packet.dscp == mrc.prefs.lasthop_dscp and "trimmed, last hop" or "trimmed")
    end
    if packet.is_data and values.rtx == 1 then tag("retransmitted", tvb(after_bth - 4, 1), "retransmitted") end
    if tvb(1, 1):bitfield(2, 2) == 3 then tag("ecn_marked", tvb(1, 1), "ECN") end
    if not packet.fits then
        tree:add_proto_expert_info(notes.length)
        tags = tags .. " [bad length]"
    else
        if packet.is_data then derived(tree, "payload_length", tvb(inner + 4, 2), packet.payload_bytes) end
        -- A capture with a snap length ends early too, and that is no fault of the packet.
        if not packet.trimmed and packet.icrc + ICRC_BYTES <= tvb:len() then
            if packet.payload_bytes > 0 then tree:add(fields.payload, tvb(at, packet.payload_bytes)) end
            if not add_icrc(tree, tvb, packet) then tags = tags .. " [bad ICRC]" end
        end
    end

    tree:append_text(", " .. summary .. tags)
    pinfo.cols.protocol = "MRC"
    pinfo.cols.info = string.format("%s QP %d %s%s, plane %d path %d", ends, values.dqp, summary, tags, plane, path)
end

function mrc.dissector(tvb, pinfo, tree)
    local packet = locate(tvb)
    if not packet then return 0 end
    dissect(tvb, pinfo, tree, packet)
    return tvb:len()
end

-- The stock dissector reads the outer header and the SRH, and then offers the inner packet.
local in_outer_header = false

function demux.dissector(tvb, pinfo, tree)
    if in_outer_header then return tvb:len() end
    local packet = locate(tvb)
    if not packet or packet.inner > 0 then
        in_outer_header = packet ~= nil
        -- It has already shown any fault that it raises.
        pcall(stock_ipv6.call, stock_ipv6, tvb, pinfo, tree)
        in_outer_header = false
    end
    if packet then mrc.dissector:call(tvb, pinfo, tree) end
    return tvb:len()
end

DissectorTable.get("ethertype"):add(0x86dd, demux)
DissectorTable.get("ip.proto"):add(IPV6_IN_IPV6, demux)
