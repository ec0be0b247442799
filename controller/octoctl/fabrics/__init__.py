"""The families of fabrics. Each has its builder, its routes, its sizing and its controller."""
