"""What goes into a guest and comes out of it: the initramfs, a job, files and a network card."""
