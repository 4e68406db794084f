//! Renders a file for a page.

use super::WorkspaceFiles;
use boxed_macro::boxed;
use contract::RenderedDocument;
use kernel::Result;

#[boxed]
impl WorkspaceFiles {
    /// Renders a whole file. One that is not Markdown is shown as code.
    pub async fn render_file(&self, path: &str, text: &str) -> Result<RenderedDocument> {
        let ending = path.rsplit_once('.').map(|(_, it)| it.to_lowercase()).unwrap_or_default();
        if ending == "md" {
            return self.render(path, &workspace::body_of(text)).await;
        }
        let longest = text.split(|c| c != '~').map(str::len).max().unwrap_or(0);
        let (fence, ending) =
            ("~".repeat(longest + 3), ending.replace(|c: char| !c.is_alphanumeric(), ""));
        let code =
            self.render(path, &format!("{fence}{ending}\n{}\n{fence}", text.trim_end())).await?;
        Ok(RenderedDocument { source: String::new(), ..code })
    }

    /// Renders Markdown that has no frontmatter. Its links are read as from the file at `path`.
    pub async fn render(&self, path: &str, markdown: &str) -> Result<RenderedDocument> {
        let (path, source) = (path.to_owned(), self.registry.mask().text(markdown));
        let names = documents::linked_names(&source);
        let files = store::files::named(&mut *self.db.conn().await?, &names).await?;
        let render = move || {
            let documents::Rendered { html, has_comments } =
                documents::render(&source, &path, &files);
            RenderedDocument { source, html, has_comments }
        };
        Ok(tokio::task::spawn_blocking(render).await?)
    }
}
