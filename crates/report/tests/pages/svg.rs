//! Reads a page's charts. Horizontal positions are percentages, and vertical ones pixels.

use std::collections::BTreeMap;

use roxmltree::{Document, Node};

/// One element of a chart.
#[derive(Debug)]
pub struct Mark {
    classes: Vec<String>,
    attributes: BTreeMap<String, String>,
    /// Its text, or else its tooltip.
    pub text: String,
    /// The class of its group, which is its colour.
    pub color: String,
    /// A number that only the marks of one group share.
    pub group: usize,
}

impl Mark {
    fn read(node: Node) -> Self {
        let group = node.ancestors().find(|ancestor| ancestor.has_tag_name("g"));
        let classes = node.attribute("class").unwrap_or_default().split(' ');
        Self {
            classes: classes.map(String::from).collect(),
            attributes: node.attributes().map(|it| (it.name().into(), it.value().into())).collect(),
            text: text(node),
            color: group.and_then(|group| group.attribute("class")).unwrap_or_default().into(),
            group: group.map_or(0, |group| group.id().get_usize()),
        }
    }

    pub fn is(&self, class: &str) -> bool {
        self.classes.iter().any(|own| own == class)
    }

    pub fn attribute(&self, name: &str) -> &str {
        &self.attributes[name]
    }

    pub fn number(&self, name: &str) -> f64 {
        self.attribute(name).trim_end_matches('%').parse().unwrap()
    }

    /// A polyline's corners, as `[x, y]`.
    pub fn points(&self) -> Vec<[f64; 2]> {
        let point = |pair: &str| {
            let (x, y) = pair.split_once(',').unwrap();
            [x, y].map(|number| number.parse().unwrap())
        };
        self.attribute("points").split(' ').map(point).collect()
    }
}

#[derive(Debug, Default)]
pub struct Chart {
    pub caption: String,
    pub marks: Vec<Mark>,
    /// Each colour's class and meaning.
    pub legend: Vec<(String, String)>,
    pub notes: String,
}

impl Chart {
    /// Every chart of a fragment.
    pub fn all(fragment: &str) -> Vec<Self> {
        let document = Document::parse(fragment).unwrap();
        document.descendants().filter(|node| node.has_tag_name("figure")).map(Self::read).collect()
    }

    pub fn of_svg(svg: &str) -> Self {
        Self { marks: marks(Document::parse(svg).unwrap().root_element()), ..Self::default() }
    }

    fn read(figure: Node) -> Self {
        let part = |class| figure.children().find(|node| node.attribute("class") == Some(class));
        let entry = |span: Node| {
            let swatch = span.descendants().find_map(|node| node.attribute("class"));
            (swatch.unwrap().to_owned(), text(span))
        };
        Self {
            caption: text(figure.first_element_child().unwrap()),
            marks: marks(part("chart").unwrap()),
            legend: part("legend").unwrap().children().map(entry).collect(),
            notes: part("note").map(text).unwrap_or_default(),
        }
    }

    pub fn with<'a>(&'a self, class: &'a str) -> impl Iterator<Item = &'a Mark> {
        self.marks.iter().filter(move |mark| mark.is(class))
    }

    /// The scale that the first and last labels of the axis `x` or `y` give. The others must agree.
    pub fn scale(&self, axis: &str) -> Scale {
        let ticks = Vec::from_iter(self.with(axis).map(|it| (it.number(axis), figure(&it.text))));
        let scale = Scale { first: ticks[0], last: ticks[ticks.len() - 1] };
        for (position, value) in ticks {
            scale.assert_reads(position, value);
        }
        scale
    }
}

/// A linear axis, given by the position and value of two of its ticks.
pub struct Scale {
    first: (f64, f64),
    last: (f64, f64),
}

impl Scale {
    pub fn highest(&self) -> f64 {
        self.last.1
    }

    /// Asserts that a position stands for a value, to within half a percent of the axis.
    #[track_caller]
    pub fn assert_reads(&self, position: f64, expected: f64) {
        let range = self.last.1 - self.first.1;
        let read = self.first.1 + (position - self.first.0) / (self.last.0 - self.first.0) * range;
        assert!((read - expected).abs() <= range * 0.005, "it reads {read}, and is {expected}");
    }
}

fn marks(svg: Node) -> Vec<Mark> {
    let is_mark = |node: &Node| {
        ["text", "line", "rect", "circle", "polyline"].contains(&node.tag_name().name())
    };
    svg.descendants().filter(is_mark).map(Mark::read).collect()
}

/// All the text within a node.
pub fn text(node: Node) -> String {
    node.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
}

/// Reads `1,234`, or `12.5%` as a fraction.
pub fn figure(text: &str) -> f64 {
    let number: f64 = text.replace([',', '%', '<'], "").parse().expect(text);
    if text.ends_with('%') { number / 100.0 } else { number }
}

/// Reads the end of a tooltip, `12%` or `about 12% (10% to 14%)`, as its value, low and high.
pub fn tooltip_figures(tooltip: &str) -> [f64; 3] {
    let words = tooltip.rsplit(": ").next().unwrap().trim_end_matches(", partial");
    let words = words.split([' ', '(', ')']).filter(|word| !["about", "to", ""].contains(word));
    match Vec::from_iter(words.map(figure))[..] {
        [exact] => [exact; 3],
        [value, low, high] => [value, low, high],
        _ => panic!("{tooltip}"),
    }
}
