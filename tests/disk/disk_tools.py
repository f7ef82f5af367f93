"""What several of these files share, apart from fixtures."""

import subprocess

from abel.guest import disks

REMOUNT = """device=$(awk '$2 == "/mnt" { print $1 }' /proc/mounts)
  cd /; umount /mnt; mount -t ext4 $device /mnt; cd /mnt
"""


def debugfs(image, *commands):
    command = [disks.program("debugfs"), "-w", "-f", "-", image]
    done = subprocess.run(command, input="\n".join(commands), capture_output=True, text=True)
    return done.stdout
