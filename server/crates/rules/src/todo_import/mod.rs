//! Reads todos from Markdown or from plain lines.
//!
//! An empty todo goes to an agent, which costs money. So an item that is done, cancelled or no task
//! is never empty, and a doubtful mark counts against it. Every todo passes [`todos::validate`].

mod marks;
mod outline;

pub use outline::MAX_DEPTH;
use outline::problem;

use crate::{
    todos::{self, MAX_TITLE_CHARS},
    validation::{self, MAX_NAME_CHARS},
};
use contract::{FieldProblem, TodoEdit, TodoState, text};
use marks::{Heading, Kind, Mark, Marked};
use outline::{Block, Item};

pub const MAX_TODOS: usize = 500;
pub const MAX_BYTES: usize = 1 << 20;
const MAX_LINES: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TodoImport {
    pub todos: Vec<TodoEdit>,
    /// Short phrases for what did not become a todo, such as "2 code blocks".
    pub left_out: Vec<String>,
}

pub fn read(text: &str) -> Result<TodoImport, FieldProblem> {
    if text.len() > MAX_BYTES {
        return Err(problem(format!("The text is over {} MiB. Split it.", MAX_BYTES >> 20)));
    }
    let (mut reader, cleaned) = (Reader::default(), outline::clean(text));
    if cleaned.lines().count() > MAX_LINES {
        return Err(problem("The text has over 10,000 lines. Split it.".to_owned()));
    } else if is_one_line(text) {
        reader.one_line(&cleaned);
        return reader.finish();
    }
    let (lines, has_frontmatter) = outline::body(&cleaned);
    let blocks = outline::blocks(&lines)?;
    if has_frontmatter {
        reader.leave_out("frontmatter block");
    }
    if blocks.iter().all(Block::is_plain) {
        reader.plain_lines(&lines);
    } else {
        reader.document(&blocks);
    }
    reader.finish()
}

pub fn is_one_line(text: &str) -> bool {
    !text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').contains(['\n', '\r'])
}

/// What the headings and labels above an item say about it.
#[derive(Clone, Default)]
struct Section {
    level: usize,
    list: Option<String>,
    mark: Option<Mark>,
    kind: Kind,
}

impl Section {
    fn below(&self, level: usize, heading: Heading) -> Section {
        let name = heading.name.map(|name| text::shorten(&text::one_line(&name), MAX_NAME_CHARS));
        let name = name.filter(|name| validation::name("list", name).is_none());
        // A title such as "TODO" stands over notes as well, so subheadings do not inherit it.
        let inherits = heading.kind == Kind::Other && self.kind != Kind::Tasks && self.level > 1;
        Section {
            level,
            list: name.or(self.list.clone()),
            mark: heading.mark.or(self.mark),
            kind: if inherits { self.kind } else { heading.kind },
        }
    }
}

#[derive(Default)]
struct Reader {
    todos: Vec<TodoEdit>,
    left_out: Vec<(&'static str, u32)>,
    /// Whether the writer gives open tasks a box, so that a list without boxes holds notes.
    uses_boxes: bool,
}

impl Reader {
    fn one_line(&mut self, line: &str) {
        let mut item = marks::as_typed(line);
        // The operator typed this line to add it, and a word such as WONTFIX may be its subject.
        if item.mark == Some(Mark::Cancelled) && !item.has_box {
            item.mark = Some(Mark::Blocked("It is marked as cancelled."));
        }
        self.add(item, "", &Section::default());
    }

    fn plain_lines(&mut self, lines: &[&str]) {
        let mut section = Section::default();
        for line in lines.iter().filter(|line| !outline::is_rule_or_blank(line)) {
            match marks::status(line).filter(|_| outline::label_level(line).is_some()) {
                Some(mark) => section.mark = Some(mark),
                None => self.add(marks::as_typed(line), "", &section),
            }
        }
    }

    fn document(&mut self, blocks: &[Block]) {
        self.uses_boxes = blocks.iter().any(|block| match block {
            Block::List(items) => items.iter().any(has_open_box),
            _ => false,
        });
        let mut sections = vec![Section::default()];
        for block in blocks {
            let (level, heading) = match block {
                Block::Heading { level, text, .. } => (*level, marks::heading(text)),
                Block::Label { level, text } => {
                    let heading = Heading { name: None, ..marks::heading(text) };
                    if heading.mark.is_none() && heading.kind == Kind::Other && !text.is_empty() {
                        self.leave_out("paragraph");
                    }
                    (*level, heading)
                }
                Block::Paragraph(text) => {
                    let section = sections.last_mut().expect("the outermost section stays");
                    // Under the title, a status is that of the project and not of each item.
                    let status = marks::status_line(text).filter(|_| section.level > 1);
                    section.mark = status.or(section.mark);
                    self.leave_out("paragraph");
                    continue;
                }
                Block::List(items) => {
                    self.list(items, &sections[sections.len() - 1]);
                    continue;
                }
                Block::Other(noun) => {
                    self.leave_out(noun);
                    continue;
                }
            };
            sections.retain(|section| section.level < level);
            sections.push(sections[sections.len() - 1].below(level, heading));
        }
    }

    fn list(&mut self, items: &[Item], section: &Section) {
        let has_marks = items.iter().any(|item| item.marked.mark.is_some() || is_group(item));
        let holds_notes = section.kind == Kind::Notes
            || (section.kind == Kind::Other && self.uses_boxes && !has_marks);
        for item in items {
            let Marked { title, has_box, .. } = &item.marked;
            if marks::is_anchor_link(title) && !has_box {
                self.leave_out("contents link");
            } else if is_group(item) {
                if item.has_own_text() {
                    self.leave_out("paragraph");
                }
                let mut heading = marks::heading(title);
                heading.mark = item.marked.mark.or(heading.mark);
                self.list(&item.children, &section.below(outline::GROUP_LEVEL, heading));
            } else if section.kind == Kind::Legend || marks::is_legend(&item.marked) {
                self.leave_out("legend line");
            } else if (holds_notes && !has_box) || marks::is_note(&item.marked) {
                self.leave_out("note");
            } else {
                let mut marked = item.marked.clone();
                marked.mark = marked.mark.max(mark_below_title(item));
                marks::take_priority_and_date(&mut marked);
                self.add(marked, &item.description(), section);
            }
        }
    }

    fn add(&mut self, item: Marked, description: &str, section: &Section) {
        if item.title.is_empty() {
            return;
        }
        let (state, reason) = match item.mark.max(section.mark).unwrap_or(Mark::Open) {
            Mark::Open => (TodoState::Empty, None),
            Mark::Started => (TodoState::Started, None),
            Mark::Blocked(reason) => (TodoState::Blocked, Some(reason.to_owned())),
            Mark::Done => (TodoState::Completed, None),
            Mark::Struck | Mark::Cancelled => return self.leave_out("cancelled item"),
        };
        let (title, overflow) = split_title(&item.title);
        self.todos.push(TodoEdit {
            title: Some(title.trim_end().replace('\t', " ")),
            description: text::non_blank(&format!("{overflow}\n{description}")),
            state: Some(state),
            reason,
            list: section.list.clone(),
            priority: item.priority,
            due_at: item.due_at,
            ..TodoEdit::default()
        });
    }

    fn leave_out(&mut self, noun: &'static str) {
        match self.left_out.iter_mut().find(|(counted, _)| *counted == noun) {
            Some((_, count)) => *count += 1,
            None => self.left_out.push((noun, 1)),
        }
    }

    fn finish(self) -> Result<TodoImport, FieldProblem> {
        let Reader { todos, left_out, .. } = self;
        let left_out = Vec::from_iter(left_out.into_iter().map(|counted| match counted {
            (noun @ "HTML block", 1) => format!("an {noun}"),
            (noun, 1) if noun != "cancelled item" => format!("a {noun}"),
            (noun, count) => text::count(count, noun),
        }));
        if todos.is_empty() {
            let only = text::non_blank(&left_out.join(", ")).map(|it| format!(", only {it}"));
            let only = only.unwrap_or_default();
            return Err(problem(format!("No todo was found{only}. Start each with \"- [ ]\".")));
        }
        if todos.len() > MAX_TODOS {
            let found = todos.len();
            return Err(problem(format!("Import at most {MAX_TODOS} todos; this has {found}.")));
        }
        for todo in &todos {
            if let Err(problems) = todos::validate(todo.clone(), true) {
                let title = text::shorten(todo.title.as_deref().unwrap_or_default(), 40);
                return Err(problem(format!("Shorten \"{title}\". {}", problems[0].message)));
            }
        }
        Ok(TodoImport { todos, left_out })
    }
}

fn has_open_box(item: &Item) -> bool {
    let Marked { has_box, mark, .. } = item.marked;
    (has_box && mark == Some(Mark::Open))
        || (is_group(item) && item.children.iter().any(has_open_box))
}

/// Whether an item only labels the items under it, as "Backend" over a checklist does.
fn is_group(item: &Item) -> bool {
    let Marked { title, has_box, .. } = &item.marked;
    if item.children.is_empty() || (*has_box && !title.is_empty()) {
        return false;
    }
    let tasks = item.children.iter().filter(|child| child.marked.has_box || is_group(child));
    title.is_empty()
        || title.trim_start_matches('#').starts_with(' ')
        || marks::status(title).is_some()
        || 2 * tasks.count() > item.children.len()
}

/// Finds a mark at the end of a wrapped title, or in a line such as "Status: done" under it.
fn mark_below_title(item: &Item) -> Option<Mark> {
    let wrapped = item.lines.iter().skip(1).map(|line| line.trim());
    let wrapped = wrapped.take_while(|line| !line.is_empty() && !outline::starts_block(line));
    let whole = Vec::from_iter([item.marked.title.as_str()].into_iter().chain(wrapped));
    let stated = item.children.iter().map(|child| child.marked.title.as_str());
    let stated = stated.chain(whole[1..].iter().copied()).filter_map(marks::status_line);
    let at_the_end = (whole.len() > 1).then(|| marks::read(&whole.join(" ")).mark);
    stated.max().max(at_the_end.flatten())
}

/// Cuts a title that is too long, between words if it can.
fn split_title(title: &str) -> (&str, &str) {
    let Some((limit, _)) = title.char_indices().nth(MAX_TITLE_CHARS) else { return (title, "") };
    title.split_at(title[..limit].rfind(' ').filter(|space| *space > limit / 2).unwrap_or(limit))
}
