//! Flags and feature gates that the target refuses.

use crate::{
    analysis::{
        fault::Fault,
        releases::options::{LostOption, LostOptions},
    },
    finding::{Caveat, fix::Fix},
    rules::group::Group,
};

pub fn fault(lost: LostOptions, objects: Group) -> Option<Fault> {
    let LostOptions { component, options, is_vendors } = lost;
    let release = *options.values().min()?;
    let names = Vec::from_iter(options.keys().map(name_of)).join(", ");
    let dated =
        options.iter().map(|(option, from)| format!("{} (refused from {from})", name_of(option)));
    let message = format!(
        "On {objects}, {component} is given {}. A {component} of {release} exits at start.",
        Vec::from_iter(dated).join(", "),
    );
    let place = match component {
        "kubelet" => "the kubelets' configuration, and kubeadm's ConfigMap kubelet-config",
        _ => "its command line, and wherever the installer keeps that (kubeadm's extraArgs)",
    };
    let fix = Fix::new(format!("Take {names} out of {place}."));
    let caveat = Caveat::tolerable("a provider or installer writes these anew for each release");
    let fault = objects.fault(format!("gives {component} {names}"), message, fix);
    Some(fault.biting_in(release).only_a_warning_if(is_vendors, caveat))
}

fn name_of(option: &LostOption) -> String {
    match option {
        LostOption::Flag(name) => (*name).into(),
        LostOption::Gate(name) => format!("the feature gate {name}"),
    }
}
