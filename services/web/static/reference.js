// The OpenAPI document as a page.

import { element } from "./element.js";

const { info, paths, components } = await (await fetch("openapi.json")).json();
const types = { ...components.schemas };

function typeOf(schema) {
  if (schema.title && schema.properties) types[schema.title] = schema;
  const name = schema.$ref?.split("/").at(-1) ?? (schema.properties && schema.title);
  if (name) return [element("a", { href: `#${name}` }, name)];
  if (schema.anyOf) return schema.anyOf.flatMap((one) => [" or ", ...typeOf(one)]).slice(1);
  if (schema.items) return ["[", ...typeOf(schema.items), "]"];
  return [schema.enum?.join(", ") ?? schema.format ?? schema.type ?? "any"];
}

function prose(text = "") {
  return text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
}

function table(fields) {
  const rows = fields.map(([name, schema]) => {
    const cells = [[element("code", {}, name)], typeOf(schema), prose(schema.description)];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, ...cell)));
  });
  return element("table", {}, ...rows);
}

/** A command that can be pasted into a shell. */
function example(method, path, route) {
  const filled = path.replace(/{(\w+)}/g, (_, name) => {
    const { schema } = route.parameters.find((parameter) => parameter.name === name);
    return schema.enum?.[0] ?? schema.examples?.[0] ?? name.toUpperCase();
  });
  const query = (route.parameters ?? [])
    .filter((one) => one.in === "query" && (one.required || one.name === "span"))
    .map(({ name, schema }) => `${name}=${schema.enum?.[0] ?? "1h"}`);
  const body = route.requestBody?.content["application/json"];
  const sent = body?.example ?? types[body?.schema.$ref?.split("/").at(-1)]?.examples?.[0];
  const parts = [
    "curl",
    method !== "get" && `-X ${method.toUpperCase()}`,
    route.security && '-H "Authorization: Bearer $HUSTINGS_TOKEN"',
    sent && `--json '${JSON.stringify(sent)}'`,
    `'${new URL(`.${filled}`, location)}${query.length ? "?" : ""}${query.join("&")}'`,
  ];
  return element("pre", {}, parts.filter(Boolean).join(" "));
}

for (const paragraph of info.description.trim().split("\n\n")) {
  const [, heading, text] = paragraph.match(/(\w+)\. (.*)/s);
  document
    .querySelector("#about")
    .append(element("h2", {}, heading), element("p", {}, ...prose(text)));
}

for (const [path, methods] of Object.entries(paths)) {
  for (const [method, route] of Object.entries(methods)) {
    const fields = (route.parameters ?? []).map(({ name, schema }) => [name, schema]);
    for (const [name, part] of [
      ["(body)", route.requestBody],
      ["(reply)", route.responses[200]],
    ]) {
      const schema = part?.content["application/json"]?.schema;
      if (schema) fields.push([name, schema]);
    }
    document
      .querySelector("#routes")
      .append(
        element("h3", {}, element("code", {}, `${method.toUpperCase()} ${path}`)),
        element("p", {}, ...prose(route.description)),
        example(method, path, route),
        table(fields),
      );
  }
}

for (const [name, schema] of Object.entries(types).sort()) {
  document
    .querySelector("#types")
    .append(
      element("h3", { id: name }, name),
      element("p", {}, ...prose(schema.description?.split(">>>")[0])),
      table(Object.entries(schema.properties ?? {})),
    );
}
