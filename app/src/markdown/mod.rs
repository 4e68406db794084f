//! Renders what an agent wrote. It is untrusted, so raw HTML stays text, only web and mail links
//! are links, and an image becomes a link: loading one could carry data to its host.

mod growing;

use crate::view::*;
pub use growing::GrowingMarkdown;

use pulldown_cmark::{Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, html};

/// How much HTML goes on one sheet. A sheet is a box that the browser does not lay out while it is
/// off the screen.
const BYTES_ON_A_SHEET: usize = 2_000;
const SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];

/// One top-level block.
#[derive(Clone, Debug, Default, PartialEq)]
struct Chunk {
    html: String,
    code: Option<String>,
}

struct ParsedMarkdown {
    chunks: Vec<Chunk>,
    /// Where in the source each chunk begins.
    starts: Vec<usize>,
    has_definitions: bool,
}

#[component]
pub fn Markdown(
    text: String,
    /// The text is a file whose lines are wrapped by hand, so a line break counts only as a space.
    #[prop(optional)]
    is_document: bool,
) -> AnyView {
    view! { <div class="markdown">{finished(&parse(&text, is_document).chunks)}</div> }
}

/// Draws chunks that will not change. Only a long text is divided into sheets.
fn finished(chunks: &[Chunk]) -> Vec<AnyView> {
    let mut bytes = 0;
    let fills_sheet = |chunk: &Chunk| {
        bytes += chunk.html.len();
        let is_full = bytes >= BYTES_ON_A_SHEET;
        bytes = if is_full { 0 } else { bytes };
        is_full
    };
    let sheet = |chunks| view! { <div class="sheet">{pieces(chunks)}</div> };
    match Vec::from_iter(chunks.split_inclusive(fills_sheet)) {
        sheets if sheets.len() > 1 => sheets.into_iter().map(sheet).collect(),
        _ => pieces(chunks),
    }
}

/// Joins all that lies between two blocks of code into one piece of HTML, which needs no hydration.
fn pieces(chunks: &[Chunk]) -> Vec<AnyView> {
    let piece = |chunks: &[Chunk]| {
        let html: String = chunks.iter().map(|chunk| chunk.html.as_str()).collect();
        match chunks[0].code.clone() {
            Some(code) => view! {
                <div class="code-block">
                    <div inner_html=html />
                    <CopyButton text=Signal::stored(code) />
                </div>
            },
            None => view! { <div class="space-y-3" inner_html=html /> },
        }
    };
    chunks.chunk_by(|a, b| a.code.is_none() && b.code.is_none()).map(piece).collect()
}

#[component]
pub fn CopyButton(text: Signal<String>) -> AnyView {
    let (is_possible, copied) = (RwSignal::new(false), RwSignal::new(None));
    // Browsers offer the clipboard only over https and on localhost.
    Effect::new(move || is_possible.set(window().is_secure_context()));
    let copy = move |_| {
        _ = window().navigator().clipboard().write_text(&text.get());
        copied.set(Some(text.get()));
    };
    view! {
        <div class="absolute top-1 right-1" class:hidden=move || !is_possible.get()>
            <button class="button text-xs" on:click=copy>
                {move || if copied.get() == Some(text.get()) { "Copied" } else { "Copy" }}
            </button>
        </div>
    }
}

fn parse(source: &str, is_document: bool) -> ParsedMarkdown {
    let parser = Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let has_definitions = parser.reference_definitions().iter().next().is_some();
    let mut parsed = ParsedMarkdown { chunks: Vec::new(), starts: Vec::new(), has_definitions };
    let (mut block, mut depth, mut links) = (Vec::new(), 0, Vec::new());
    for (event, place) in parser.into_offset_iter() {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        let is_hard = event == Event::SoftBreak && !is_document;
        push_safe(if is_hard { Event::HardBreak } else { event }, &mut links, &mut block);
        if depth == 0 {
            parsed.chunks.push(chunk(std::mem::take(&mut block)));
            parsed.starts.push(place.start);
        }
    }
    parsed
}

fn chunk(events: Vec<Event>) -> Chunk {
    let text = |event: &Event| {
        if let Event::Text(text) = event { text.to_string() } else { String::new() }
    };
    let is_code = matches!(events.first(), Some(Event::Start(Tag::CodeBlock(_))));
    let mut chunk =
        Chunk { html: String::new(), code: is_code.then(|| events.iter().map(text).collect()) };
    html::push_html(&mut chunk.html, events.into_iter());
    // Code and tables scroll in their own box, which a keyboard can scroll only if it can focus it.
    chunk.html =
        chunk.html.replace("<pre>", "<pre tabindex=0>").replace("<table>", "<table tabindex=0>");
    chunk
}

/// Adds a safe form of `event` to `out`. For each link or image that is open, `links` holds whether
/// it was kept as a link.
fn push_safe<'a>(event: Event<'a>, links: &mut Vec<bool>, out: &mut Vec<Event<'a>>) {
    let is_image = matches!(event, Event::Start(Tag::Image { .. }));
    let safe = match event {
        Event::Start(
            Tag::Link { link_type, dest_url, title, id }
            | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let address = dest_url.to_ascii_lowercase();
            let is_safe =
                link_type == LinkType::Email || SCHEMES.iter().any(|it| address.starts_with(it));
            let keep = is_safe && !links.contains(&true);
            links.push(keep);
            out.extend(keep.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id })));
            return out.extend(is_image.then(|| Event::Text("Image: ".into())));
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            return out.extend((links.pop() == Some(true)).then_some(Event::End(TagEnd::Link)));
        }
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        // Alignment is written as inline styles, which the content security policy forbids.
        Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
        Event::Start(Tag::Heading { level, id, classes, attrs }) => {
            Event::Start(Tag::Heading { level: demote(level), id, classes, attrs })
        }
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(demote(level))),

        other => other,
    };
    out.push(safe);
}

fn demote(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(source: &str, expected: &str) {
        let html: String =
            parse(source, false).chunks.into_iter().map(|chunk| chunk.html).collect();
        assert_eq!(html.replace('\n', ""), expected);
    }

    #[test]
    fn raw_html_stays_text() {
        check("<script>go()</script>", "<p>&lt;script&gt;go()&lt;/script&gt;</p>");
        check("a <img src=x onerror=go()>", "<p>a &lt;img src=x onerror=go()&gt;</p>");
        check(
            "```\"><b>\n<i>",
            "<pre tabindex=0><code class=\"language-&quot;&gt;&lt;b&gt;\">&lt;i&gt;</code></pre>",
        );
    }

    #[test]
    fn only_web_and_mail_links_are_links() {
        for address in
            ["javascript:go()", "JaVa&#x73;cript:go()", "data:text/html,x", "//host/x", "/runs"]
        {
            check(&format!("[a]({address})"), "<p>a</p>");
        }
        check("<javascript:go()>", "<p>javascript:go()</p>");
        check(
            "[a](HTTPS://a.example/?x=\"y)",
            "<p><a href=\"HTTPS://a.example/?x=%22y\">a</a></p>",
        );
        check("<me@a.example>", "<p><a href=\"mailto:me@a.example\">me@a.example</a></p>");
    }

    #[test]
    fn images_are_never_loaded() {
        check(
            "![chart](https://a.example/c.png)",
            "<p><a href=\"https://a.example/c.png\">Image: chart</a></p>",
        );
        check(
            "[![chart](https://a.example/c.png)](https://b.example)",
            "<p><a href=\"https://b.example\">Image: chart</a></p>",
        );
    }

    #[test]
    fn tables_have_no_inline_style() {
        check(
            "|a|\n|-:|\n|1|",
            "<table tabindex=0><thead><tr><th>a</th></tr></thead>\
             <tbody><tr><td>1</td></tr></tbody></table>",
        );
    }

    #[test]
    fn an_open_fence_is_code_and_leaves_earlier_blocks_alone() {
        let (before, after) = (
            parse("# Plan\n\nFirst.", false).chunks,
            parse("# Plan\n\nFirst.\n\n```sh\nls -l", false).chunks,
        );
        assert_eq!(before, after[..2]);
        assert_eq!(after[2].code.as_deref(), Some("ls -l"));
    }
}
