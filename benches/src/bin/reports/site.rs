//! Renders the README, and every page and file that can be reached from it, as HTML.
//!
//! Paths here are relative to the repository, and each page keeps its place, so a link needs only
//! the new name of its target.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use askama::Template;
use cohortkit_report::{PAGE_STYLE, chart};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::{files, page::Page};

#[derive(Template)]
#[template(path = "page.html")]
struct Html<'a> {
    title: &'a str,
    styles: [&'a str; 2],
    body: String,
}

/// A link from a page to a file or folder of the repository.
struct Link {
    from: PathBuf,
    to: PathBuf,
    heading: Option<String>,
}

#[derive(Default)]
struct Site {
    /// The charts that pages show inline, by the path of their own files.
    charts: BTreeMap<PathBuf, String>,
    /// What has been rendered, by its new path.
    files: BTreeMap<PathBuf, Vec<u8>>,
    /// The ids of each rendered page's headings.
    headings: BTreeMap<PathBuf, BTreeSet<String>>,
    /// The links that are still to be followed.
    links: Vec<Link>,
}

/// Every file of the site, by its path. Fails if a link leads to no file, or to no heading.
pub fn render(pages: &[Page]) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut site = Site::default();
    for (name, svg) in pages.iter().flat_map(|page| &page.charts) {
        site.charts.insert(format!("reports/charts/{name}.svg").into(), svg.clone());
    }
    site.add(Path::new("README.md"))?;
    while let Some(Link { from, to, heading }) = site.links.pop() {
        let broken = || format!("{} has a broken link to {}", from.display(), to.display());
        let rendered = rendered_path(&to);
        if !site.files.contains_key(&rendered) {
            site.add(&to).with_context(broken)?;
        }
        if let Some(heading) = heading {
            let exists = site.headings.get(&rendered).is_some_and(|ids| ids.contains(&heading));
            ensure!(exists, "{}: there is no heading {heading}", broken());
        }
    }
    Ok(site.files)
}

impl Site {
    /// Renders Markdown, copies a picture, lists a folder, and shows any other file as code.
    fn add(&mut self, path: &Path) -> Result<()> {
        let source = files::in_repository(path);
        let content = if source.join("README.md").exists() {
            return self.add(&path.join("README.md"));
        } else if source.is_dir() {
            self.page(&path.join("README.md"), &listing(path)?)?
        } else if is_picture(path) {
            fs::read(source)?
        } else if path.extension().is_some_and(|extension| extension == "md") {
            self.page(path, &fs::read_to_string(source)?)?
        } else {
            let code = fs::read_to_string(source)?;
            self.page(path, &format!("# {}\n\n~~~~~~\n{code}\n~~~~~~", path.display()))?
        };
        self.files.insert(rendered_path(path), content);
        Ok(())
    }

    fn page(&mut self, path: &Path, markdown: &str) -> Result<Vec<u8>> {
        let mut events = Vec::from_iter(Parser::new_ext(markdown, Options::ENABLE_TABLES));
        self.headings.insert(rendered_path(path), identify_headings(&mut events));
        let mut events = self.inline_charts(path, events);
        for event in &mut events {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event {
                *dest_url = self.follow(path, dest_url).into();
            }
        }
        let mut body = String::new();
        pulldown_cmark::html::push_html(&mut body, events.into_iter());
        let body = body
            .replace("<table>", "<div class=\"scroll\" tabindex=\"0\"><table>")
            .replace("</table>", "</table></div>");
        let title = markdown.lines().next().unwrap_or_default().trim_start_matches("# ");
        Ok(Html { title, styles: [chart::STYLE, PAGE_STYLE], body }.render()?.into())
    }

    /// Puts each chart in the page itself, where its text keeps its size and its tooltips work.
    fn inline_charts<'a>(&self, page: &Path, events: Vec<Event<'a>>) -> Vec<Event<'a>> {
        let mut inlined = Vec::new();
        let mut events = events.into_iter();
        while let Some(event) = events.next() {
            if let Event::Start(Tag::Image { dest_url, .. }) = &event
                && let Some(svg) = self.charts.get(&resolve(page, dest_url))
            {
                inlined.push(Event::InlineHtml(svg.clone().into()));
                events.find(|event| *event == Event::End(TagEnd::Image));
            } else {
                inlined.push(event);
            }
        }
        inlined
    }

    /// Notes a link's target for rendering, and returns the link as the rendered page needs it.
    fn follow(&mut self, page: &Path, url: &str) -> String {
        if url.contains("://") {
            return url.into();
        }
        let (target, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
        let to = if target.is_empty() { page.into() } else { resolve(page, target) };
        let to_root = "../".repeat(page.components().count() - 1);
        let url = format!("{to_root}{}{fragment}", rendered_path(&to).display());
        let heading = fragment.strip_prefix('#').map(String::from);
        self.links.push(Link { from: page.into(), to, heading });
        url
    }
}

fn is_picture(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "png" || extension == "svg")
}

fn rendered_path(path: &Path) -> PathBuf {
    if files::in_repository(path).is_dir() {
        path.join("index.html")
    } else if path.ends_with("README.md") {
        path.with_file_name("index.html")
    } else if is_picture(path) {
        path.into()
    } else if path.extension().is_some_and(|extension| extension == "md") {
        path.with_extension("html")
    } else {
        path.with_added_extension("html")
    }
}

/// The path that a page's relative link leads to.
fn resolve(page: &Path, target: &str) -> PathBuf {
    let mut path = page.with_file_name("");
    for component in Path::new(target).components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            Component::CurDir => {}
            name => path.push(name),
        }
    }
    path
}

/// Markdown that links to each file in a folder.
fn listing(folder: &Path) -> Result<String> {
    let mut items = BTreeSet::new();
    for entry in fs::read_dir(files::in_repository(folder))? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            items.insert(format!("- [`{0}`]({0})\n", entry.file_name().display()));
        }
    }
    Ok(format!("# {}\n\n{}", folder.display(), String::from_iter(items)))
}

/// Gives each heading the id that GitHub would, and returns those ids.
fn identify_headings(events: &mut [Event]) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    for index in 0..events.len() {
        let (heading, following) = events[index..].split_at_mut(1);
        let Event::Start(Tag::Heading { id, .. }) = &mut heading[0] else { continue };
        let mut title = String::new();
        for event in following {
            match event {
                Event::Text(text) | Event::Code(text) => title += text,
                Event::End(TagEnd::Heading(_)) => break,
                _ => {}
            }
        }
        let mut slug = title.to_lowercase().replace(' ', "-");
        slug.retain(|character| character.is_alphanumeric() || "-_".contains(character));
        let mut unique = slug.clone();
        for repeat in 1.. {
            if ids.insert(unique.clone()) {
                break;
            }
            unique = format!("{slug}-{repeat}");
        }
        *id = Some(unique.into());
    }
    ids
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_report_is_rendered_and_every_link_leads_to_a_rendered_file() {
        let site = render(&crate::pages().unwrap()).unwrap();
        for entry in fs::read_dir(files::in_repository("reports")).unwrap() {
            let path = Path::new("reports").join(entry.unwrap().file_name());
            let is_page = path.extension().is_some_and(|extension| extension == "md");
            assert!(
                !is_page || site.contains_key(&rendered_path(&path)),
                "nothing links to {path:?}"
            );
        }
        for (path, content) in site.iter().filter(|(path, _)| !is_picture(path)) {
            for rest in str::from_utf8(content).unwrap().split("<a href=\"").skip(1) {
                let target = rest.split(['"', '#']).next().unwrap();
                let exists = site.contains_key(&resolve(path, target)) && !target.ends_with(".md");
                assert!(exists || target.contains("://"), "{path:?} links to {target}");
            }
        }
    }
}
