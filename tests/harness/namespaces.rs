//! Linux namespaces, which take root.

use std::{
    fs::{self, File},
    os::fd::AsFd,
    path::Path,
    process::Command,
};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{
    process::{Daemon, sh},
    wait_until,
};

/// Starts a process in new namespaces, and returns once it is in them.
pub fn holder(options: &str, log: &Path) -> Daemon {
    let holder = Daemon::start(Command::new("unshare").args([options, "sleep", "7200"]), log);
    let name = format!("/proc/{}/comm", holder.id());
    wait_until("the namespaces exist", || {
        fs::read_to_string(&name).is_ok_and(|name| name == "sleep\n")
    });
    holder
}

/// Moves this thread, and whatever it starts from now on, into a network that has only loopback.
pub fn enter_closed_network(log_folder: &Path) {
    let holder = holder("-n", &log_folder.join("holder.log"));
    let network = File::open(format!("/proc/{}/ns/net", holder.id())).unwrap();
    move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
    assert_eq!(sh("ip route"), "", "the network has a way out");
    sh("ip link set lo up");
}
