//! A union-find over hashes of session ids. Neither a cycle nor a long chain of forks needs special handling.

use foldhash::HashMap;

#[derive(Default)]
pub(super) struct DisjointSet {
    /// A value that is absent is the representative of its set.
    parents: HashMap<u64, u64>,
}

impl DisjointSet {
    pub fn merge_sets(&mut self, left: u64, right: u64) {
        let left = self.find_representative(left);
        let right = self.find_representative(right);
        if left != right {
            self.parents.insert(left, right);
        }
    }

    pub fn find_representative(&mut self, mut member: u64) -> u64 {
        while let Some(&parent) = self.parents.get(&member) {
            let Some(&grandparent) = self.parents.get(&parent) else { return parent };
            self.parents.insert(member, grandparent);
            member = grandparent;
        }
        member
    }
}
