//! Any file of the workspace: the page that shows it, its editor, and the forms for new ones.

mod editor;
mod new;

pub use editor::FileEditorPage;
pub use new::{NewAgentPage, NewProjectPage, NewSkillPage};

use crate::{
    fault::Fault,
    loading::redrawn,
    navigation::{editor_of, with_query},
    ui::PageHeader,
    url_params::query,
    view::*,
    widgets::rendered_document,
};
use contract::{ProjectId, RenderedDocument, file_name};

#[server(prefix = "/ui", endpoint = "file")]
async fn load_file(path: String) -> Result<(String, RenderedDocument, Option<ProjectId>), Fault> {
    let engine = crate::server::engine();
    let file = engine.files.last_read(&path).await?.ok_or(kernel::Error::NotFound("text file"))?;
    let rendered = engine.files.render_file(&path, &file.text).await?;
    Ok((file.path, rendered, engine.projects.of_document(&path).await?))
}

#[component]
pub fn FilePage() -> AnyView {
    let path = query("path");
    redrawn(move || path.get(), load_file, show)
}

fn show((path, rendered, project): (String, RenderedDocument, Option<ProjectId>)) -> AnyView {
    let (title, editor) = (file_name(&path).to_owned(), editor_of(&path, ""));
    let project = project.map(|id| {
        let href = with_query(&format!("/projects/{id}"), "document", &title);
        view! { <a class="button" href=href>"Open in its project"</a> }
    });
    view! {
        <div class="max-w-4xl">
            <PageHeader title>{project}</PageHeader>
            <article aria-label="Document" class="card space-y-4 p-4 md:p-6">
                <div class="flex items-center gap-4">
                    <h2 class="min-w-0 flex-1 font-mono text-xs text-muted">{path}</h2>
                    <a class="button" data-key="e" href=editor>"Edit"</a>
                </div>
                {rendered_document(rendered)}
            </article>
        </div>
    }
}
