//! Which CRDs of a group ask for each name.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use crate::{k8s::identity::ObjectRef, snapshot::view::View};

/// By the name that they ask for.
pub type NameAskers = HashMap<String, Vec<ObjectRef>>;

/// Filled group by group, since a review looks at one.
#[derive(Default)]
pub struct CrdNames(RefCell<HashMap<String, Rc<NameAskers>>>);

impl CrdNames {
    pub fn askers_in(&self, view: &View<'_>, group: &str) -> Rc<NameAskers> {
        let mut groups = self.0.borrow_mut();
        groups.entry(group.into()).or_insert_with(|| Rc::new(askers(view, group))).clone()
    }
}

fn askers(view: &View<'_>, group: &str) -> NameAskers {
    let mut askers = NameAskers::new();
    for (object, crd) in view.crds_of(group) {
        for name in crd.names.iter() {
            let of_name = askers.entry(name.text().into()).or_insert_with(|| Vec::with_capacity(1));
            of_name.push(object.id.clone());
        }
    }
    askers
}
