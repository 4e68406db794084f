//! Joins a plan's steps by its edges, and finds what is wrong with the graph.

use super::{Plan, Step, faults::Faults};
use crate::quoting::quote_name;
use contract::Severity::Error;
use petgraph::{
    Incoming,
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
    visit::{Bfs, Dfs, Reversed, Walker},
};
use std::collections::HashMap;

const NAMED_IN_A_CYCLE: usize = 20;

/// The order of a plan's steps. A node has its step's index, and an edge leads to a step that
/// waits.
pub struct StepGraph(DiGraph<(), ()>);

impl StepGraph {
    pub fn of(steps: &[Step]) -> Self {
        let mut graph = DiGraph::new();
        let nodes = Vec::from_iter(steps.iter().map(|_| graph.add_node(())));
        for (step, node) in steps.iter().zip(&nodes) {
            graph.extend_with_edges(step.after.iter().map(|earlier| (nodes[*earlier], *node)));
        }
        Self(graph)
    }

    /// Like [`Plan::ancestors`], for a caller that asks about many steps.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        let reversed = Reversed(&self.0);
        sorted(Dfs::new(reversed, NodeIndex::new(index)).iter(reversed).skip(1)).into_iter()
    }

    /// Returns the steps that this one waits for directly, and other ancestors until there are
    /// `most`, the nearest first. They come in the plan's order.
    pub fn nearest_ancestors(&self, index: usize, most: usize) -> Vec<usize> {
        let (reversed, node) = (Reversed(&self.0), NodeIndex::new(index));
        let direct = self.0.neighbors_directed(node, Incoming).count();
        sorted(Bfs::new(reversed, node).iter(reversed).skip(1).take(most.max(direct)))
    }

    /// Returns each group of steps that all wait for each other.
    fn cycles(&self) -> Vec<Vec<usize>> {
        let is_cycle =
            |group: &Vec<NodeIndex>| group.len() > 1 || self.0.contains_edge(group[0], group[0]);
        let groups = kosaraju_scc(&self.0).into_iter().filter(is_cycle);
        let mut cycles = Vec::from_iter(groups.map(sorted));
        cycles.sort();
        cycles
    }

    /// Returns the steps to which no path leads from any of `starts`.
    fn unreachable(&self, starts: Vec<usize>) -> impl Iterator<Item = usize> {
        let mut search = Dfs::empty(&self.0);
        search.stack.extend(starts.into_iter().map(NodeIndex::new));
        while search.next(&self.0).is_some() {}
        (0..self.0.node_count()).filter(move |index| !search.discovered.contains(*index))
    }
}

impl Plan {
    /// Returns the indexes of the steps that this one waits for, directly or not, in order.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        StepGraph::of(&self.steps).ancestors(index)
    }
}

fn sorted(nodes: impl IntoIterator<Item = NodeIndex>) -> Vec<usize> {
    let mut indexes = Vec::from_iter(nodes.into_iter().map(NodeIndex::index));
    indexes.sort_unstable();
    indexes
}

/// The edges, entries and exits as the plan's text gives them.
#[derive(Default)]
pub struct DeclaredGraph {
    pub edges: Vec<(StepRef, StepRef)>,
    /// If no entries or no exits are listed, they follow from the edges.
    pub entries: Vec<StepRef>,
    pub exits: Vec<StepRef>,
}

/// A step's id, and where in the plan's text it is used.
pub struct StepRef {
    pub id: String,
    pub location: String,
}

/// Sets each step's `after` and `is_exit`, and records the graph's faults.
pub fn connect(steps: &mut [Step], declared: DeclaredGraph, faults: &mut Faults) {
    let DeclaredGraph { edges, entries, exits } = declared;
    let indexes = index_by_id(steps, faults);
    let find = |step: &StepRef, neighbour: Option<&StepRef>, faults: &mut Faults| {
        let index = indexes.get(&step.id).copied();
        if index.is_none() {
            let about = Vec::from_iter(neighbour.and_then(|other| indexes.get(&other.id)).copied());
            let message = format!("No step has the id {}.", quote_name(&step.id));
            faults.add(Error, "UNKNOWN_NODE", &step.location, message, &about);
        }
        index
    };
    let mut first_dependent = vec![None; steps.len()];
    for (from, to) in &edges {
        if let Some((from, to)) = find(from, Some(to), faults).zip(find(to, Some(from), faults))
            && !steps[to].after.contains(&from)
        {
            steps[to].after.push(from);
            first_dependent[from].get_or_insert(to);
        }
    }

    let mut starts = Vec::from_iter(
        (0..steps.len()).filter(|it| entries.is_empty() && steps[*it].after.is_empty()),
    );
    for entry in &entries {
        let Some(index) = find(entry, None, faults) else { continue };
        starts.push(index);
        if let Some(earlier) = steps[index].after.first() {
            let (entry_id, earlier) = (quote_name(&entry.id), quote_name(&steps[*earlier].id));
            let message = format!("{entry_id} waits for {earlier}, so it is no entry.");
            faults.add(Error, "INVALID_ENTRY", &entry.location, message, &[index]);
        }
    }
    for (step, later) in steps.iter_mut().zip(&first_dependent) {
        step.is_exit = exits.is_empty() && later.is_none();
    }
    for exit in &exits {
        let Some(index) = find(exit, None, faults) else { continue };
        steps[index].is_exit = true;
        if let Some(later) = first_dependent[index] {
            let (later, exit_id) = (quote_name(&steps[later].id), quote_name(&exit.id));
            let message = format!("{later} waits for {exit_id}, so that is no exit.");
            faults.add(Error, "INVALID_EXIT", &exit.location, message, &[index]);
        }
    }

    let graph = StepGraph::of(steps);
    for cycle in graph.cycles() {
        let message = describe_cycle(steps, &cycle);
        faults.add(Error, "CYCLE_DETECTED", "step_graph.edges", message, &cycle);
    }
    // A step with a missing or repeated id has been reported already.
    for index in graph.unreachable(starts).filter(|it| indexes.get(&steps[*it].id) == Some(it)) {
        let message = format!("No path leads from an entry to {}.", quote_name(&steps[index].id));
        faults.error("UNREACHABLE_NODE", &format!("step_graph.nodes[{index}]"), message);
    }
}

/// Maps each id to the first step that has it, and records a fault for any other.
fn index_by_id(steps: &[Step], faults: &mut Faults) -> HashMap<String, usize> {
    let mut indexes = HashMap::new();
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| !step.id.is_empty()) {
        let first = *indexes.entry(step.id.clone()).or_insert(index);
        if first != index {
            let message =
                format!("step_graph.nodes[{first}] has the id {} too.", quote_name(&step.id));
            faults.error("DUPLICATE_NODE_ID", &format!("step_graph.nodes[{index}].id"), message);
        }
    }
    indexes
}

fn describe_cycle(steps: &[Step], cycle: &[usize]) -> String {
    let names = cycle.iter().take(NAMED_IN_A_CYCLE).map(|it| quote_name(&steps[*it].id));
    let names = Vec::from_iter(names).join(", ");
    match cycle.len() {
        1 => format!("{names} waits for itself. Remove that edge."),
        ..=NAMED_IN_A_CYCLE => format!("These steps wait for each other: {names}. Remove an edge."),
        count => format!("{count} steps wait for each other, among them {names}. Remove an edge."),
    }
}
