// A chart leaves the page: as CSV, as SVG or PNG, or in another site's frame.

import { request } from "./connection.js";
import { INK, PAPER, QUIET, rem, wrapped } from "./drawing.js";
import { $, element } from "./element.js";
import { address } from "./view.js";
import { credit, narrowing } from "./words.js";

const [WIDTH, HEIGHT, MARGIN] = [48, 24, 1.5]; // in rem
const [SVG_PIXELS, PNG_PIXELS] = [1000, 2000];

/** `picture` draws the chart; a list has none. `attempt` shows what goes wrong. */
export function saveMenu(id, title, picture, state, attempt) {
  const actions = {
    CSV: () => saveTable(id),
    SVG: picture && (() => save(drawing(id, title, picture, state), fileName(id, state, "svg"))),
    PNG:
      picture &&
      (async () =>
        save(await raster(drawing(id, title, picture, state)), fileName(id, state, "png"))),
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
    return action && element("button", { onclick, className }, name);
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
  const [width, margin] = [rem(WIDTH), rem(MARGIN)];
  const [caption, chart] = picture(state, { width, height: rem(HEIGHT) });
  if (!(chart instanceof SVGElement)) throw new Error(`there is no chart. ${chart.textContent}`);
  const svg = d3.create("svg").attr("font-family", "Helvetica, Arial, sans-serif");
  svg.append("rect").attr("fill", PAPER).attr("width", "100%").attr("height", "100%");
  let y = margin;
  const write = (text, size, fill, weight = "normal") => {
    for (const line of wrapped(text, width, size, weight)) {
      const mark = svg
        .append("text")
        .attr("x", margin)
        .attr("y", (y += size * 1.3) - size * 0.3);
      mark.attr("font-size", size).attr("font-weight", weight).attr("fill", fill).text(line);
    }
  };
  const { notice } = state.status;
  write(notice ? `${title} (${notice})` : title, rem(1.5), INK, "bold");
  const keyed = [caption].flat().some((part) => part.tagName === "B");
  if (!keyed) write([caption].flat()[0], rem(0.95), QUIET);
  else
    key(
      svg
        .append("text")
        .attr("x", margin)
        .attr("y", (y += rem(1.2))),
      caption,
    );
  write(narrowing(state, id).join("; "), rem(0.95), INK, "bold");
  const group = svg.append("g").attr("transform", `translate(${margin},${(y += rem(0.8))})`);
  group.attr("color", QUIET).attr("fill", "currentColor").attr("text-anchor", "middle");
  group
    .attr("font-size", rem(0.8))
    .node()
    .append(...chart.querySelectorAll(":scope > :not(style)"));
  y += +chart.getAttribute("height") + rem(0.6);
  for (const line of credit(state, id)) write(line, rem(0.8), QUIET);

  const size = [width + 2 * margin, y + margin];
  svg.attr("viewBox", [0, 0, ...size].join(" "));
  svg.attr("width", SVG_PIXELS).attr("height", Math.round((SVG_PIXELS * size[1]) / size[0]));
  svg.selectAll("[aria-label=tip]").remove();
  svg.selectAll("a").each(function () {
    this.replaceWith(...this.childNodes);
  });
  fixColours(svg.node());
  return new Blob([new XMLSerializer().serializeToString(svg.node())], { type: "image/svg+xml" });
}

/** A caption whose coloured words are the chart's key. */
function key(line, parts) {
  line.attr("font-size", rem(0.95)).attr("xml:space", "preserve");
  for (const part of parts) {
    const span = line.append("tspan").text(part.textContent ?? part);
    span.attr("fill", part.style?.color ?? QUIET).attr("font-weight", part.style ? "bold" : null);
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
