//! The rules whose fixes edit a webhook, and so must be made together.

use crate::finding::Severity;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WebhookRule {
    CriticalPods,
    Deadlock,
    ControlPlane,
    SystemObjects,
    Timeout,
    Installer,
}

impl WebhookRule {
    pub const ALL: [Self; 6] = [
        Self::CriticalPods,
        Self::Deadlock,
        Self::ControlPlane,
        Self::SystemObjects,
        Self::Timeout,
        Self::Installer,
    ];

    pub const fn severity(self) -> Severity {
        match self {
            Self::CriticalPods | Self::Deadlock | Self::ControlPlane | Self::Installer => {
                Severity::Error
            }
            Self::SystemObjects | Self::Timeout => Severity::Warning,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::CriticalPods => "webhook-blocks-critical-pods",
            Self::Deadlock => "webhook-deadlock",
            Self::ControlPlane => "webhook-blocks-control-plane",
            Self::SystemObjects => "webhook-on-system-objects",
            Self::Timeout => "webhook-timeout",
            Self::Installer => "installer-blocked",
        }
    }
}
