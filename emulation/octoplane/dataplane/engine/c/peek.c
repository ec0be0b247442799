/* Finds the RDMA headers of a frame, for fault accounting. No forwarding depends on this. */
#include "engine.h"

enum { ETHERNET = 14, IPV6 = 40, UDP = 8, BTH = 12, KEPT_AFTER_BTH = 24 };
enum { PROTO_UDP = 17, PROTO_IPV6 = 41, PROTO_ROUTING = 43 };
enum { ACK = 0x11, SACK = 0x1c, NACK = 0x1d };

bool peek(const frame_t *frame, peek_t *seen) {
    const uint8_t *data = frame->data;
    uint32_t ip = ETHERNET, next = ETHERNET + IPV6;
    if (frame->length < next + UDP + BTH || get_bits(data, 96, 16) != 0x86dd) return false;
    uint8_t protocol = data[ip + 6];
    if (protocol == PROTO_ROUTING) {
        protocol = data[next];
        next += 8 * (data[next + 1] + 1);
    }
    if (protocol == PROTO_IPV6 && next + IPV6 <= frame->length) {
        ip = next;
        protocol = data[ip + 6];
        next += IPV6;
    }
    if (protocol != PROTO_UDP || next + UDP + BTH > frame->length) return false;

    const uint8_t *bth = data + next + UDP;
    uint8_t operation = bth[0] & 0x1f; /* the RDMA Writes, whatever the transport */
    seen->is_data = operation >= 0x06 && operation <= 0x0b;
    seen->is_answer = operation == ACK || operation == SACK || operation == NACK;
    seen->src = get_bits(data + ip + 20, 0, 32);
    seen->dst = get_bits(data + ip + 36, 0, 32);
    seen->qp = get_bits(bth, 40, 24);
    seen->psn = get_bits(bth, 72, 24);

    uint32_t end = next + UDP + BTH + KEPT_AFTER_BTH;
    uint64_t hash = (uint64_t)seen->src << 32 | seen->dst;
    for (uint32_t at = next; at < end && at < frame->length; at++)
        hash = (hash ^ data[at]) * 0x100000001b3;
    seen->fingerprint = next_random(&hash);
    return true;
}
