use contract::{Document, DocumentStatus, DocumentStatus::*};
use rules::{
    definitions::Config,
    phases::{self, Earlier, Role},
};

fn document(phase: &str, status: DocumentStatus) -> Document {
    Document {
        phase: Some(phase.to_owned()),
        status,
        digest: status.to_string(),
        ..Document::default()
    }
}

#[test]
fn a_document_belongs_to_a_phase_by_its_name() {
    let phases = Config::default().phases();
    let cases = [
        ("Spec.md", "Spec"),
        ("Orchestration_Research.md", "Research"),
        ("plan-2.md", "Plan"),
        ("plan2.MD", "Plan"),
        ("01 requirement.md", "Requirements"),
        ("TechnicalSpecification.md", "Spec"),
        ("Research_Plan.md", "Plan"),
        ("STATE.md", "Execute"),
        ("Phase-1-Plan.md", "Plan"),
        ("Research_Phase.md", "Research"),
        ("Plan_B_Spec.md", "Spec"),
        ("Plan_B_Notes.md", "none"),
        ("Explanation.md", "none"),
        ("Statement.md", "none"),
        ("Phase.md", "phase file"),
        ("Plan_B_Phase.md", "phase file"),
    ];
    for (file, expected) in cases {
        let found = match phases::role(file, "Plan B", &phases) {
            Role::Of(phase) => &phase.name,
            Role::PhaseFile => "phase file",
            Role::Other => "none",
        };
        assert_eq!(found, expected, "{file}");
    }
    assert_eq!(
        ["spec", "State", "3", "9", ""].map(|it| phases::named(it, &phases)),
        [Some(2), Some(4), Some(2), None, None]
    );
}

#[test]
fn the_phase_is_the_first_that_has_not_passed() {
    let phases = Config::default().phases();
    let position = |documents: &[(&str, DocumentStatus)], earliest, begun: &[String]| {
        let documents: Vec<_> =
            documents.iter().map(|(phase, status)| document(phase, *status)).collect();
        let (phase, status) = phases::position(&phases, &documents, earliest, begun);
        format!("{} {status}", phase.name)
    };
    assert_eq!(position(&[], 0, &[]), "Requirements draft");
    assert_eq!(
        position(&[("Requirements", Archived), ("Spec", Approved)], 0, &[]),
        "Research draft"
    );
    assert_eq!(
        position(&[("Requirements", Approved), ("Requirements", Review)], 0, &[]),
        "Requirements review"
    );
    assert_eq!(
        position(&[("Spec", Review), ("Learnings", Published)], 5, &[]),
        "Learnings published"
    );
    assert_eq!(position(&[("Spec", Review)], 5, &["Spec".to_owned()]), "Spec review");
}

#[test]
fn only_the_operator_passes_what_a_run_has_written() {
    let (at_work, approved) = (["Spec".to_owned()], document("Spec", Approved));
    let counts = |read: &Document, old: Option<&Document>, approved_digest, at_work: &[String]| {
        phases::distrust(read.clone(), Earlier { document: old, approved_digest, at_work })
    };
    let held = counts(&approved, None, None, &at_work);
    assert_eq!((held.status, held.self_approved), (Review, true));
    assert_eq!(counts(&approved, Some(&held), None, &[]), held);
    assert_eq!(counts(&approved, Some(&held), Some("approved"), &at_work), approved);
    assert_eq!(counts(&approved, Some(&document("Spec", Review)), None, &[]), approved);
    assert!(counts(&document("Plan", Approved), None, None, &at_work).self_approved);
    assert!(counts(&document("Spec", Published), Some(&approved), None, &at_work).self_approved);
    let earlier = document("Research", Approved);
    assert!(
        !counts(&document("Research", Published), Some(&earlier), None, &at_work).self_approved
    );
}
