//! The README's chart: gridsync's speed over CUDA's best, for one row of each kind.

use anyhow::{Result, ensure};
use svg::Document;
use svg::node::element::{Line, Rectangle, Text};

use crate::results::{OURS, Results, Row};

const ROWS: [(&str, &str); 20] = [
    ("graph.wide", "graph of independent launches"),
    ("sync.mailbox", "a word between workgroups"),
    ("loop.heat-1024", "heat equation, 1024²"),
    ("sync.all-reduce-u32", "all-reduce in a kernel"),
    ("loop.cg", "conjugate gradient, 512²"),
    ("graph.while", "while node"),
    ("sort-keys.2^20", "sort a million random keys"),
    ("segmented-reduce.2^24", "segmented sum, 16 million"),
    ("scan.2^28", "scan, 268 million"),
    ("sort-keys.2^28", "sort 268 million keys"),
    ("loop.wave-3d", "wave equation, 128³"),
    ("select.2^28", "select, 268 million"),
    ("reduce.2^28", "sum, 268 million"),
    ("loop.bfs", "breadth-first search, 1024²"),
    ("sort-pairs.2^28", "sort 268 million pairs"),
    ("sync.barrier", "grid barrier"),
    ("sync.channel", "channel, 256 MiB"),
    ("launch.round-trip", "one launch and a wait"),
    ("loop.cg-1500", "conjugate gradient, 1500²"),
    ("launch.chain", "chain of tiny launches"),
];
const WIDTH: f64 = 720.0;
const TOP: f64 = 56.0;
const ROW_HEIGHT: f64 = 22.0;
/// Where a ratio of one is, and how far from it a doubling goes.
const LEVEL: f64 = 470.0;
const DOUBLING: f64 = 85.0;

fn ratio(row: &Row) -> Option<f64> {
    let peers = row.us.iter().filter(|(peer, _)| peer.starts_with("cuda"));
    Some(peers.map(|(_, &time)| time).min_by(f64::total_cmp)? / row.us[OURS])
}

fn text(content: impl Into<String>, x: f64, y: f64, anchor: &str) -> Text {
    Text::new(content).set("x", x.round()).set("y", y).set("text-anchor", anchor)
}

pub fn draw(results: &Results) -> Result<Document> {
    let bar =
        |(name, label)| Some((ratio(results.rows.iter().find(|row| row.name == name)?)?, label));
    let mut bars: Vec<(f64, &str)> = ROWS.into_iter().filter_map(bar).collect();
    ensure!(!bars.is_empty(), "none of the chart's rows has a time for CUDA");
    bars.sort_by(|a, b| b.0.total_cmp(&a.0));

    let bottom = TOP + ROW_HEIGHT * bars.len() as f64;
    let mut chart = (Document::new()
        .set("viewBox", (0, 0, WIDTH, bottom + 28.0))
        .set("font-family", "sans-serif")
        .set("font-size", 13))
    .add(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white"))
    .add(
        text("Speed, as a multiple of CUDA's fastest way", WIDTH / 2.0, 22.0, "middle")
            .set("font-size", 16),
    )
    .add(
        text(format!("{} [{}]", results.device, results.driver), WIDTH / 2.0, 42.0, "middle")
            .set("fill", "#555"),
    );
    let place = |ratio: f64| LEVEL + DOUBLING * ratio.log2().clamp(-2.4, 2.4);
    for mark in [0.25, 0.5, 1.0, 2.0, 4.0] {
        let line = Line::new()
            .set("x1", place(mark))
            .set("x2", place(mark))
            .set("y1", TOP)
            .set("y2", bottom);
        chart = chart.add(line.set("stroke", if mark == 1.0 { "#333" } else { "#ddd" })).add(text(
            format!("{mark}×"),
            place(mark),
            bottom + 18.0,
            "middle",
        ));
    }
    for (index, (ratio, label)) in bars.into_iter().enumerate() {
        let (top, end) = (TOP + ROW_HEIGHT * index as f64, place(ratio).round());
        let (colour, gap, anchor) =
            if ratio >= 1.0 { ("#1f77b4", 4.0, "start") } else { ("#e07b28", -4.0, "end") };
        let bar = Rectangle::new()
            .set("x", end.min(LEVEL))
            .set("y", top + 3.0)
            .set("width", (end - LEVEL).abs())
            .set("height", ROW_HEIGHT - 6.0);
        chart = chart
            .add(bar.set("fill", colour))
            .add(text(label, 220.0, top + 16.0, "end"))
            .add(text(format!("{ratio:.2}"), end + gap, top + 16.0, anchor));
    }
    Ok(chart)
}
