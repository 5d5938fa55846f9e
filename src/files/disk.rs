//! Tells a disk of this machine from a file system that others share.

use rustix::fs::StatFs;

/// Whether every write and lock passes through this kernel, unlike on NFS or in a folder shared with a host. All such
/// file systems that we know keep permissions.
#[cfg(target_os = "linux")]
pub(crate) fn is_local(file_system: &StatFs) -> bool {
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
    LOCAL.contains(&(file_system.f_type as u32))
}

#[cfg(target_os = "macos")]
pub(crate) fn is_local(file_system: &StatFs) -> bool {
    file_system.f_fstypename.map(|letter| letter as u8).starts_with(b"apfs\0")
}
