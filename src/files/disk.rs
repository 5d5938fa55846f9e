//! Tells a disk of this machine from a file system that others share.

use std::fs::File;

use rustix::fs::fstatfs;

/// Whether every write and lock passes through this kernel, unlike on NFS or in a folder shared with a host. All such
/// file systems that we know keep permissions.
#[cfg(target_os = "linux")]
pub(crate) fn is_local(file: &File) -> bool {
    use std::collections::BTreeMap;
    use std::os::unix::fs::MetadataExt;
    use std::sync::Mutex;

    /// ext2 to ext4, XFS, Btrfs, tmpfs, ramfs, OverlayFS, ZFS, F2FS, bcachefs and eCryptfs.
    const LOCAL: [u32; 10] = [
        0xef53,
        0x5846_5342,
        0x9123_683e,
        0x0102_1994,
        0x8584_58f6,
        0x794c_7630,
        0x2fc1_2fc1,
        0xf2f5_2010,
        0xca45_1a4e,
        0xf15f,
    ];
    static IS_9P: Mutex<BTreeMap<u64, bool>> = Mutex::new(BTreeMap::new());

    // A 9p share passes on the type that the host's disk has, but never has a block device.
    let is_shared = |device| {
        let look_up =
            || is_9p(&String::from_utf8_lossy(&std::fs::read("/proc/self/mountinfo").unwrap_or_default()), device);
        libc::major(device) == 0 && *crate::sync::locked(&IS_9P).entry(device).or_insert_with(look_up)
    };
    fstatfs(file).is_ok_and(|found| LOCAL.contains(&(found.f_type as u32)))
        && file.metadata().is_ok_and(|found| !is_shared(found.dev()))
}

#[cfg(target_os = "macos")]
pub(crate) fn is_local(file: &File) -> bool {
    fstatfs(file).is_ok_and(|found| found.f_fstypename.map(|letter| letter as u8).starts_with(b"apfs\0"))
}

/// Reads the format of proc_pid_mountinfo(5), in which the blanks of a path are escaped.
#[cfg(target_os = "linux")]
fn is_9p(mounts: &str, device: u64) -> bool {
    let device = format!("{}:{}", libc::major(device), libc::minor(device));
    mounts.lines().any(|mount| mount.split(' ').nth(2) == Some(&device) && mount.contains(" - 9p "))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_9p_share_is_found_by_its_device() {
        let mounts = "31 1 0:27 / /srv/9p rw shared:1 - btrfs /dev/vda rw\n\
                      40 31 0:45 / /mnt/host rw,relatime - 9p share rw,trans=virtio\n";
        assert_eq!([27, 45, 4].map(|minor| is_9p(mounts, libc::makedev(0, minor))), [false, true, false]);
    }
}
