"""What comes from Debian's archive: packages for the guest, sources, and Linux itself."""
