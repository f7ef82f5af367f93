// /dev/vport0pN: the ports of a virtio console, as Linux presents them.
#pragma once

// At boot, once there is a /dev.
void add_virtio_ports();
