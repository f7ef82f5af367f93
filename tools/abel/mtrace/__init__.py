"""The host's side of the mtrace QEMU plugin: a module for each mode, and the naming they share."""
