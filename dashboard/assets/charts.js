// Draws each [data-chart], and follows a running demo. Stored text arrives only
// in a chart's notes, and leaves only as canvas text or textContent.
"use strict";

{
  const boxes = [...document.querySelectorAll("[data-chart]")];
  let charts = boxes.map((box) => JSON.parse(box.dataset.chart));
  const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
  const live = document.querySelector("[data-live]");

  const element = (tag, ...children) => {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  };

  const color = (name) => {
    const probe = document.body.appendChild(element("i"));
    probe.style.color = `var(${name})`;
    const found = getComputedStyle(probe).color;
    probe.remove();
    return found;
  };

  const themed = (option) => {
    const colors = {};
    return JSON.parse(JSON.stringify(option), (_, value) =>
      typeof value === "string" && value.startsWith("--") ? (colors[value] ??= color(value)) : value,
    );
  };

  const noteOf = (chart, point) => {
    if (point.componentType !== "series") return undefined;
    const notes = point.dataType === "edge" ? chart.links : chart.notes?.[point.seriesIndex];
    return notes?.[point.dataIndex] ?? notes?.[0];
  };

  const clip = (text, most) => {
    const points = [...text.replace(/\s+/g, " ")];
    return points.length > most ? points.slice(0, most - 1).join("") + "…" : points.join("");
  };

  const tooltip = (chart, points) => {
    const tip = element("div");
    tip.className = "tip";
    if (!Array.isArray(points)) {
      const note = noteOf(chart, points);
      if (!note) return "";
      tip.append(element("strong", clip(note.title, 160)), element("p", note.text ?? ""));
      return tip;
    }
    const day = new Date(points[0].value[0]).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
    tip.append(element("strong", day));
    // Both sides of a jump share a millisecond. The later one stays.
    for (const point of new Map(points.map((p) => [p.seriesIndex, p])).values()) {
      const dot = element("i");
      dot.style.background = point.color;
      tip.append(element("p", dot, point.seriesName, element("b", point.value[1].toLocaleString("en"))));
    }
    return tip;
  };

  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

  // Spreads a graph's nodes over its box. Left to ECharts, that would stretch the nodes too.
  const fit = (series, box) => {
    const side = Math.min(48, box.clientWidth / 10);
    Object.assign(series, { left: side, right: side, top: 56, bottom: 36 });
    for (const [axis, room] of [["x", box.clientWidth - 2 * side], ["y", box.clientHeight - series.top - series.bottom]]) {
      const spots = series.data.map((node) => node[axis]);
      const span = Math.max(...spots) - Math.min(...spots) || 1;
      series.data.forEach((node) => (node[axis] *= room / span));
    }
  };

  // Adds to a chart's option the functions and settings that JSON from go-echarts cannot hold.
  const optionOf = (chart, box) => {
    const option = themed(chart.option);
    Object.assign(option, {
      useUTC: true,
      animation: !still && !live,
      animationDuration: 400,
      textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    });
    Object.assign(option.tooltip, { confine: true, formatter: (points) => tooltip(chart, points) });
    for (const axis of option.xAxis ?? []) {
      if (axis.type === "time") axis.axisLabel.formatter = { day: "{d} {MMM}" };
    }
    for (const axis of option.yAxis ?? []) {
      if (axis.type !== "category") axis.axisLabel.formatter = (value) => compact.format(value);
      if (axis.type === "log") Object.assign(axis.axisLabel, { showMinLabel: false, showMaxLabel: false });
    }
    for (const series of option.series) {
      // Left to itself, ECharts rounds the height of a mark to two decimals.
      if (series.markLine) Object.assign(series.markLine, { silent: true, animation: false, precision: 6 });
      if (series.type === "bar") {
        series.barMaxWidth = 18;
        series.itemStyle = { borderRadius: [0, 4, 4, 0] };
      }
      if (series.type === "graph") {
        series.emphasis = { focus: "adjacency" };
        fit(series, box);
      }
      if (series.type === "graph" || series.type === "scatter") {
        const scale = Math.min(1, Math.max(0.55, box.clientWidth / 560));
        series.data?.forEach((point) => (point.symbolSize *= scale));
      }
      if (chart.notes && series.label?.show) {
        series.label.formatter = (point) => {
          const note = noteOf(chart, point);
          return clip(note?.label ?? note?.title ?? "", 20);
        };
        series.labelLayout = { hideOverlap: true };
      }
    }
    return option;
  };

  const draw = () => boxes.forEach((box, i) => echarts.getInstanceByDom(box).setOption(optionOf(charts[i], box)));

  const follow = async () => {
    const status = document.getElementById("status");
    try {
      const reply = await fetch(location.origin + live.dataset.live);
      if (!reply.ok) throw new Error(`status ${reply.status}`);
      const state = await reply.json();
      if (!state.running) return location.reload();
      status.textContent = state.status;
      document.getElementById("share").value = state.share;
      document.querySelectorAll(".tile").forEach((tile, i) => {
        tile.querySelector("strong").textContent = state.tiles[i].value;
        tile.querySelector("small").textContent = state.tiles[i].hint;
      });
      charts = state.charts;
      draw();
      setTimeout(follow, 250);
    } catch (error) {
      status.textContent = `No word from the server (${error.message}). Trying again…`;
      setTimeout(follow, 2000);
    }
  };

  const start = () => {
    boxes.forEach((box, i) => {
      const drawn = echarts.init(box);
      drawn.on("click", (point) => {
        const href = noteOf(charts[i], point)?.href;
        if (href) location.assign(href);
      });
      new ResizeObserver(() => {
        if (box.clientWidth === drawn.getWidth() && box.clientHeight === drawn.getHeight()) return;
        drawn.resize();
        drawn.setOption(optionOf(charts[i], box));
      }).observe(box);
    });
    draw();
    addEventListener("themechange", draw);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
    if (live) follow();
  };

  // Pages without a chart do not load the library.
  if (boxes.length > 0) {
    document.head.append(Object.assign(element("script"), { src: document.currentScript.dataset.echarts, onload: start }));
  }
}
