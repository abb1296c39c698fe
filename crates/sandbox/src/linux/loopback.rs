//! The loopback interface, which is down in a new network namespace.

use std::io;

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketType};

/// The loopback interface has this index in every network namespace.
const LOOPBACK_INDEX: i32 = 1;

const HEADER_BYTES: usize = size_of::<libc::nlmsghdr>();
const INTERFACE_BYTES: usize = 16;

/// Sends the request that rtnetlink(7) describes, and reads the kernel's answer.
pub fn bring_up() -> io::Result<()> {
    let mut request = Vec::new();
    // This is `struct nlmsghdr`: the length, the type, the flags, a sequence number and the sender.
    request.extend(((HEADER_BYTES + INTERFACE_BYTES) as u32).to_ne_bytes());
    request.extend(libc::RTM_NEWLINK.to_ne_bytes());
    request.extend(((libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16).to_ne_bytes());
    request.extend([0; 8]);
    // This is `struct ifinfomsg`: the family and device type, the index, the flags, and the mask of flags to change.
    request.extend([0; 4]);
    request.extend(LOOPBACK_INDEX.to_ne_bytes());
    request.extend(libc::IFF_UP.to_ne_bytes());
    request.extend(libc::IFF_UP.to_ne_bytes());

    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    net::send(&socket, &request, SendFlags::empty())?;
    // The answer is a header followed by a negated error number.
    let mut answer = [0; HEADER_BYTES + size_of::<i32>()];
    net::recv(&socket, &mut answer, RecvFlags::empty())?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(-negated)),
    }
}
