// Make the gallery's cards: one for an image, or one for a crop around a row.

import { html, longName } from "./dom.js";
import { choosesRows } from "./filters.js";
import { formatCount, formatCounted, formatFigure } from "./format.js";
import { models } from "./ledger.js";
import { stateLink } from "./links.js";
import { thresholdOf } from "./selection.js";
import { drawImage, marksOf } from "./shapes.js";
import { loadDetails, page } from "./source.js";
import { addressOf, panelsOf } from "./stage_address.js";
import { tickBox } from "./ticks.js";
import { changeMeter, changeOfMark, describeChange } from "./versus_panels.js";

// Make a card for each of some entries of the listing. Where the filters choose rows, those stand out.
export async function imageCards(entries, selection, state) {
  const panelsByImage = await loadPanels(entries, state);
  const hasStress = choosesRows(state);
  const changeIn = page.hasBaseline ? changeMeter(state) : null;
  return entries.map(({ image, chosen }) => {
    const panels = panelsByImage.get(image);
    const indices = { object: new Set(chosen.objects), detection: new Set(chosen.detections) };
    const figures = panels.map((panel) => {
      // All models share the objects, but a detection's index holds only for its own model.
      const isChosen = (row) =>
        (row.side === "object" || panel.model === selection.model) && indices[row.side].has(row.index);
      const isEmphasised = hasStress ? isChosen : null;
      return figure(panel, drawImage(image, panel.marks, { isThumbnail: true, isEmphasised }));
    });

    const counts = [changeIn ? describeChange(changeIn(image)) : describeCounts(panels[0].counts, image)];
    if (hasStress) counts.unshift(formatCounted(chosen.nRows, "matching row"));
    return card(image, null, figures, [longName(page.images.names[image]), counts.join(" · ")]);
  });
}

// Make a card for each of some rows, which are `{image, side, index}`.
export async function cropCards(rows, selection, state) {
  const panelsByImage = await loadPanels(rows, state);
  return rows.map(({ image, side, index }) => {
    const panels = panelsByImage.get(image);
    const markIn = ({ marks }) => marks.find(({ row }) => row.side === side && row.index === index);
    const { row, outcome, kind } = markIn(panels.find(({ model }) => model === selection.model));
    const figures = panels.map((panel) => {
      const crop = side === "object" ? markIn(panel).row : row;
      return figure(panel, drawImage(image, panel.marks, { crop }));
    });

    const score = row.score === null ? "" : formatFigure(row.score);
    const title = html("span", { class: "crop-title" }, longName(page.classes[row.label]), html("b", {}, score));
    const verdict = kind === null ? `${outcome} ${side}` : `${outcome} · ${kind}`;
    const change = side === "object" ? changeOfMark(markIn(panels.at(-1))) : null;
    const words = change === null ? verdict : `${change}: ${verdict}`;
    return card(image, row, figures, [title, words, longName(page.images.names[image])]);
  });
}

// Return, by image, a `{model, counts, marks, caption}` for each of the panels that an opened image has too.
async function loadPanels(entries, state) {
  const images = [...new Set(entries.map(({ image }) => image))];
  const panels = panelsOf(state);
  const details = await Promise.all(panels.map(({ model }) => loadDetails(model, images)));
  const panelsByImage = new Map(images.map((image) => [image, []]));
  panels.forEach(({ model, adjust = (marks) => marks }, panel) => {
    const counts = models[model].at(thresholdOf(state, model));
    images.forEach((image, place) => {
      const marks = adjust(marksOf(details[panel][place], counts), image);
      const caption = panels.length > 1 ? [longName(models[model].name), describeCounts(counts, image)] : null;
      panelsByImage.get(image).push({ model, counts, marks, caption });
    });
  });
  return panelsByImage;
}

// Return words such as "3 TP, 1 FP, 2 FN" for a whole image.
function describeCounts({ byImage }, image) {
  const [tp, fp, fn] = [byImage.tp, byImage.fp, byImage.fn].map((counts) => formatCount(counts[image]));
  return `${tp} TP, ${fp} FP, ${fn} FN`;
}

// Put a drawing under its panel's caption, if that has one.
function figure({ caption }, drawing) {
  if (caption === null) return html("figure", {}, drawing);
  const [name, counts] = caption;
  return html("figure", {}, html("figcaption", {}, name, html("span", { class: "image-counts" }, counts)), drawing);
}

// Make a card that opens an image, with a row chosen or none.
function card(image, row, figures, lines) {
  const link = stateLink(addressOf(image, row), html("div", { class: "card-panels" }, ...figures));
  link.append(...lines.map((line) => html("div", { class: "card-line" }, line)));
  link.dataset.image = image;
  return html("li", { class: "card" }, link, tickBox(image));
}
