"""Hot loops written once in Python (`kernels`), and what turns them into WGSL and WebAssembly (`emit`)."""
