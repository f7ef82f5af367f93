// Linux's definitions for the network card of virtual machines, made fit for C++.
#pragma once

#include <linux/virtio_config.h>
#define class kind  // the name of a field
#include <linux/virtio_net.h>
#undef class
