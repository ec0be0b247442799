"""The RDMA transports that a NIC can run. They do no I/O."""
