// A chart leaves the page: as CSV, as SVG or PNG, or in another site's frame.

import { request } from "./connection.js";
import { INK, PAPER, QUIET, RULE, rem, textWidth, wrapped } from "./drawing.js";
import { $, element } from "./element.js";
import { count } from "./format.js";
import { address } from "./view.js";
import { credit, narrowing } from "./words.js";

const [WIDTH, HEIGHT, MARGIN] = [48, 24, 1.5]; // in rem
const [SVG_PIXELS, PNG_PIXELS] = [1000, 2000];
const MOST_ITEMS = 12; // of a list; more would not be legible as one picture
const NOT_XML = /[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g;

/** `picture` draws the chart or the list. `attempt` shows what goes wrong. */
export function saveMenu(id, title, picture, state, attempt) {
  const actions = {
    CSV: () => saveTable(id),
    SVG: () => save(drawing(id, title, picture, state), fileName(id, state, "svg")),
    PNG: async () =>
      save(await raster(drawing(id, title, picture, state)), fileName(id, state, "png")),
    Embed: () => offerEmbed(id, title),
  };
  const menu = element("details", { className: "save" });
  const buttons = Object.entries(actions).map(([name, action]) => {
    const onclick = () => {
      menu.open = false;
      menu.firstChild.focus();
      attempt(name === "Embed" ? "No embed was made" : "The download failed", action);
    };
    const className = name === "Embed" ? "for-editors" : "";
    return element("button", { onclick, className }, name);
  });
  menu.append(
    element("summary", { ariaLabel: `Save “${title}”` }, "↓ Save"),
    element("div", {}, ...buttons),
  );
  addEventListener("click", ({ target }) => (menu.open &&= menu.contains(target)));
  return menu;
}

async function saveTable(id) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const reply = await request(`api/charts/${id}.csv${address({ zone })}`);
  save(await reply.blob(), reply.headers.get("Content-Disposition").match(/"(.*)"/)[1]);
}

async function offerEmbed(chart, title) {
  const embed = await (await request(`api/embed${address({ chart })}`)).json();
  const src = new URL(embed.address, location);
  const frame = element("iframe", { src, title, width: "100%", height: "420" });
  frame.setAttribute("frameborder", "0");
  $("#embedding textarea").value = frame.outerHTML;
  $("#embedding p").textContent = embed.sites.length
    ? `Paste this into a page of ${embed.sites.join(", ")}. It opens only this view.`
    : "No site may show it yet. Name yours in server.embed_sites, in the server’s settings.";
  $("#embedding").showModal();
  $("#embedding textarea").select();
}

function save(blob, download) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function fileName(id, state, ending) {
  const until = d3.utcFormat("to %Y-%m-%d %H%M utc")(state.activity.period.until);
  const parts = [id, ...narrowing(state, id).map((part) => part.slice(0, 50)), until];
  return `${parts
    .join(" ")
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu)
    .join("-")}.${ending}`;
}

/** The chart drawn afresh for paper, between its title and its source line. */
function drawing(id, title, picture, state) {
  const sheet = new Sheet();
  const [caption, shown] = picture(state, { width: sheet.width, height: rem(HEIGHT) });
  if (shown.matches(".empty")) throw new Error(`there is no chart. ${shown.textContent}`);
  const { notice } = state.status;
  sheet.write(notice ? `${title} (${notice})` : title, rem(1.5), INK, "bold");
  sheet.caption([caption].flat());
  sheet.write(narrowing(state, id).join("; "), rem(0.95), INK, "bold");
  sheet.y += rem(0.8);
  if (shown instanceof SVGElement) sheet.chart(shown);
  else sheet.list([...shown.children]);
  sheet.y += rem(0.6);
  for (const line of credit(state, id)) sheet.write(line, rem(0.8), QUIET);
  return sheet.file();
}

/** A picture that is filled from the top. It has no HTML, which drawing programs cannot read. */
class Sheet {
  width = rem(WIDTH);
  margin = rem(MARGIN);
  y = 0;
  svg = d3.create("svg").attr("font-family", "Helvetica, Arial, sans-serif");

  constructor() {
    this.svg.append("rect").attr("fill", PAPER).attr("width", "100%").attr("height", "100%");
    this.body = this.svg.append("g").attr("transform", `translate(${this.margin},${this.margin})`);
  }

  line(size) {
    this.y += size * 1.3;
    return this.body
      .append("text")
      .attr("y", this.y - size * 0.3)
      .attr("font-size", size);
  }

  write(text, size, fill, weight = "normal", width = this.width) {
    for (const line of text.split("\n").flatMap((part) => wrapped(part, width, size, weight)))
      this.line(size).attr("font-weight", weight).attr("fill", fill).text(line);
  }

  /** Its coloured words are the chart's key. Its links lead nowhere on paper. */
  caption(parts) {
    if (!parts.some((part) => part.tagName === "B")) return this.write(parts[0], rem(0.95), QUIET);
    const line = this.line(rem(0.95)).attr("xml:space", "preserve");
    for (const part of parts) {
      const span = line.append("tspan").text(part.textContent ?? part);
      span.attr("fill", part.style?.color ?? QUIET).attr("font-weight", part.style ? "bold" : null);
    }
  }

  chart(chart) {
    const group = this.body.append("g").attr("transform", `translate(0,${this.y})`);
    group.attr("color", QUIET).attr("fill", "currentColor").attr("text-anchor", "middle");
    group
      .attr("font-size", rem(0.8))
      .node()
      .append(...chart.querySelectorAll(":scope > :not(style)"));
    group.selectAll("[aria-label=tip]").remove();
    group.selectAll("a").each(function () {
      this.replaceWith(...this.childNodes);
    });
    this.y += +chart.getAttribute("height");
  }

  /** As on the page, each item is a heading with a figure beside it, and perhaps a paragraph. */
  list(items) {
    for (const item of items.slice(0, MOST_ITEMS)) {
      const [heading, aside] = item.firstChild.children;
      const [top, small] = [this.y, rem(0.9)];
      this.body.append("path").attr("d", `M0,${top}H${this.width}`).attr("stroke", RULE);
      this.y = top + rem(0.55);
      const figure = this.line(small).attr("x", this.width).attr("text-anchor", "end");
      figure.attr("fill", INK).text(aside.textContent);
      this.y = top + rem(0.45);
      const name = [...heading.childNodes].map((part) => part.textContent).join(": ");
      const room = this.width - textWidth(aside.textContent, small) - rem(1);
      this.write(name, rem(1), heading.style.color || INK, "bold", room);
      for (const paragraph of item.querySelectorAll("p"))
        this.write(paragraph.textContent, small, paragraph.matches(".post") ? INK : QUIET);
      this.y += rem(0.45);
    }
    if (items.length > MOST_ITEMS)
      this.write(`The first ${MOST_ITEMS} of ${count(items.length)}.`, rem(0.9), INK);
  }

  file() {
    const size = [this.width, this.y].map((length) => length + 2 * this.margin);
    this.svg.attr("viewBox", [0, 0, ...size].join(" "));
    this.svg.attr("width", SVG_PIXELS).attr("height", Math.round((SVG_PIXELS * size[1]) / size[0]));
    fixColours(this.svg.node());
    const xml = new XMLSerializer().serializeToString(this.svg.node());
    return new Blob([xml.replace(NOT_XML, " ")], { type: "image/svg+xml" });
  }
}

/** Other programs know neither the page's variables nor its mixtures, so each becomes a number. */
function fixColours(svg) {
  const proof = document.body.appendChild(element("div", { className: "proof" }, svg));
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  for (const name of ["color", "fill", "stroke"]) {
    for (const mark of svg.querySelectorAll(
      `[${name}]:not([${name}=none], [${name}=currentColor])`,
    )) {
      canvas.fillStyle = getComputedStyle(mark)[name];
      canvas.fillRect(0, 0, 1, 1);
      mark.setAttribute(
        name,
        d3.rgb(...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)).formatHex(),
      );
    }
  }
  proof.remove();
}

async function raster(svg) {
  const image = element("img", { src: URL.createObjectURL(svg) });
  await image.decode();
  const canvas = new OffscreenCanvas(PNG_PIXELS, (PNG_PIXELS * image.height) / image.width);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
