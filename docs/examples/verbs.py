import sys

import octoplane

message = bytes(range(256)) * 16_384
with octoplane.Lab(backend=sys.argv[1]) as lab:
    source = lab.register("nic0", message)
    target = lab.register("nic2", len(message))
    qp = lab.connect("nic0", "nic2")

    qp.deny(qp.evs()[0].value)
    fault = lab.inject({"kind": "blackhole", "switch": "p3-t1-1"})
    qp.peer.post_receives(1)
    qp.write(source, target, immediate=42)
    for done in lab.poll(2):
        print(done.nic, done.immediate, done.error)

    assert target.read() == message
    for ev in qp.evs():
        if ev.state in ("ASSUMED_BAD", "DENIED"):
            print(ev.state, *ev.hops)
    fault.repair()
