// Starting eth0.
#pragma once

// At boot, before there is an address space. It is absent from a kernel built without lwIP.
[[gnu::weak]] void start_ethernet();
