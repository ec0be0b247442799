/* A tap: one packet socket for every interface of a network namespace.
 *
 * It receives through a mapped ring, because an unprivileged lab cannot enlarge a socket's
 * buffer. A late reader still sees true times: between a host agent and the relay, a trailer
 * gives the fabric time at which the frame is due, and other frames have the kernel's stamp. */
#include "engine.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { SLOT_BYTES = 5456, SLOTS_PER_BLOCK = 3, BLOCK_BYTES = 16384 };

typedef struct {
    int64_t time_ps;
    char magic[8];
} trailer_t;

static const trailer_t TRAILER = {.magic = "OCTOTIME"};

struct tap {
    int fd;
    uint8_t *ring;
    uint32_t slots, next;
    int64_t epoch_ns;
    double ps_per_wall_ns;
};

static int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Opens a tap in the caller's network namespace. Returns NULL and sets errno on failure. */
API tap_t *tap_open(int64_t frames) {
    uint32_t blocks = frames / SLOTS_PER_BLOCK + 1;
    struct tpacket_req ring = {BLOCK_BYTES, blocks, SLOT_BYTES, blocks * SLOTS_PER_BLOCK};
    struct sockaddr_ll everything = {.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
    int version = TPACKET_V2, yes = 1;
    void *mapped = MAP_FAILED;
    int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    if (fd < 0) return NULL;
    if (setsockopt(fd, SOL_PACKET, PACKET_VERSION, &version, sizeof version) ||
        setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &yes, sizeof yes) ||
        setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring) ||
        bind(fd, (struct sockaddr *)&everything, sizeof everything) ||
        (mapped = mmap(NULL, (size_t)blocks * BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                       0)) == MAP_FAILED) {
        int failure = errno;
        close(fd);
        errno = failure;
        return NULL;
    }
    tap_t *tap = checked(calloc(1, sizeof *tap));
    *tap = (tap_t){.fd = fd, .ring = mapped, .slots = ring.tp_frame_nr};
    return tap;
}

API int tap_fd(const tap_t *tap) { return tap->fd; }

/* Fabric time is zero at `epoch_ns` of the monotonic clock. */
API void tap_set_clock(tap_t *tap, int64_t epoch_ns, double slowdown) {
    tap->epoch_ns = epoch_ns;
    tap->ps_per_wall_ns = 1000 / slowdown;
}

int64_t tap_now_ps(const tap_t *tap) {
    return (clock_ns(CLOCK_MONOTONIC) - tap->epoch_ns) * tap->ps_per_wall_ns;
}

int64_t tap_wall_ns(const tap_t *tap, int64_t span_ps) { return span_ps / tap->ps_per_wall_ns; }

static struct tpacket2_hdr *next_slot(const tap_t *tap) {
    return (void *)(tap->ring + (size_t)tap->next / SLOTS_PER_BLOCK * BLOCK_BYTES +
                    tap->next % SLOTS_PER_BLOCK * SLOT_BYTES);
}

/* The next frame, or NULL. The slot's port is the interface index. */
const uint8_t *tap_peek(tap_t *tap, slot_t *slot) {
    struct tpacket2_hdr *header = next_slot(tap);
    if (!(__atomic_load_n(&header->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER)) return NULL;
    struct sockaddr_ll *from = (void *)((uint8_t *)header + TPACKET_ALIGN(sizeof *header));
    const uint8_t *data = (uint8_t *)header + header->tp_mac;
    if (header->tp_snaplen >= sizeof(trailer_t)) {
        trailer_t trailer;
        uint32_t length = header->tp_snaplen - sizeof trailer;
        memcpy(&trailer, data + length, sizeof trailer);
        if (!memcmp(trailer.magic, TRAILER.magic, sizeof trailer.magic) && trailer.time_ps >= 0 &&
            trailer.time_ps < NEVER) {
            *slot = (slot_t){trailer.time_ps, from->sll_ifindex, length};
            return data;
        }
    }
    /* The kernel stamps with the settable clock, so only the frame's age is taken from it. */
    int64_t now_ps = tap_now_ps(tap);
    int64_t age_ns = clock_ns(CLOCK_REALTIME) - header->tp_sec * 1000000000LL - header->tp_nsec;
    *slot = (slot_t){now_ps - (age_ns > 0 ? age_ns * tap->ps_per_wall_ns : 0), from->sll_ifindex,
                     header->tp_snaplen};
    return data;
}

void tap_release(tap_t *tap) {
    __atomic_store_n(&next_slot(tap)->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    tap->next = (tap->next + 1) % tap->slots;
}

/* With a stamp of NEVER there is no trailer. A frame that the kernel refuses shows up as sent
 * and not received: a host drop. */
void tap_write(tap_t *tap, int ifindex, const uint8_t *data, uint32_t length, int64_t stamp_ps) {
    struct sockaddr_ll to = {.sll_family = AF_PACKET, .sll_ifindex = ifindex};
    trailer_t trailer = TRAILER;
    trailer.time_ps = stamp_ps;
    struct iovec parts[] = {{(void *)data, length}, {&trailer, sizeof trailer}};
    struct msghdr message = {.msg_name = &to,
                             .msg_namelen = sizeof to,
                             .msg_iov = parts,
                             .msg_iovlen = stamp_ps < NEVER ? 2 : 1};
    sendmsg(tap->fd, &message, 0);
}

/* One batch of received frames, for a host agent. */
API int64_t tap_receive(tap_t *tap, slot_t *slots, uint8_t *data) {
    int64_t count = 0;
    for (const uint8_t *frame; count < BATCH_FRAMES && (frame = tap_peek(tap, &slots[count]));) {
        data = mempcpy(data, frame, slots[count++].length);
        tap_release(tap);
    }
    return count;
}

API void tap_send(tap_t *tap, const slot_t *slots, int64_t count,
                  const uint8_t *const *data) {
    for (const slot_t *slot = slots; slot < slots + count; slot++)
        tap_write(tap, slot->port, *data++, slot->length, slot->time_ps);
}
