// Asks the monitor for the graph's state again and again, and shows it.

import {showControls} from "./controls.js"
import {byId, heading, make} from "./elements.js"

const NEWS = {
  ended: () => "The graph has ended; these are its last figures. If it starts again, this page follows.",
  busy: () => "The graph does not answer. It may be compiling, suspended, or waiting for a pipe.",
  failed: (why) => `The graph cannot be watched: ${why}`,
  "locked out": () => "A link works once. Open the newest that `kafflow monitor` has printed.",
  closed: () => "The monitor has stopped. That does not stop the graph.",
}

let shown = {}, event = "", drawn = {}, orders = 0, wake = () => {}
let queue = Promise.resolve()

class Refusal extends Error {}

async function post(path, body, secret = sessionStorage.getItem("key")) {
  const headers = {Authorization: `Bearer ${secret}`}
  const response = await fetch(path, {method: "POST", headers, body: JSON.stringify(body)})
  if (!response.ok) throw response.status === 403 ? new Refusal() : new Error(response.statusText)
  return response.json()
}

function announce(condition, why) {
  document.body.dataset.condition = byId("condition").textContent = condition
  const news = NEWS[condition]?.(why) ?? event
  if (byId("news").textContent !== news) byId("news").textContent = news
  byId("news").hidden = !news
  byId("controls").disabled = condition !== "running"
}

// Orders go one by one, so that the last that was given is the one that holds.
async function steer(order) {
  const {restarts} = shown
  orders += 1
  queue = queue.then(() => post("steer", {...order, restarts})).catch(() => ({refusal: NEWS.closed()}))
  const {refusal} = await queue
  orders += 1
  wake()
  return refusal
}

async function drawPlots({edition, panels, document: figures}) {
  drawn.views?.clear()
  Bokeh.documents.length = 0
  const cards = panels.map(({id, title, block, wide, empty}) => make(
    "figure",
    {className: wide ? "card wide" : "card"},
    heading(title, block),
    empty ? make("div", {className: "empty"}, "Nothing to show yet") : make("div", {id, className: "plot"}),
    make("figcaption"),
  ))
  byId("plots").replaceChildren(...cards)
  const ids = figures.roots.map(({id}) => id)
  const item = {docid: "figures", roots: Object.fromEntries(ids.map((id) => [id, id])), root_ids: ids}
  const [views] = await Bokeh.embed.embed_items({figures}, [item])
  drawn = {edition, cards, views}
}

async function showPlots(plots) {
  if (plots.document) await drawPlots(plots)
  else Bokeh.documents[0].apply_json_patch(plots.patch)
  plots.panels.forEach(({caption}, i) => { drawn.cards[i].lastChild.textContent = caption })
}

const dial = ([label, text, troubled]) =>
  make("div", {className: troubled ? "troubled" : ""}, make("strong", {}, text), make("small", {}, label))

const tile = ([block, dials]) =>
  make("div", {className: "card tile"}, make("h3", {}, block), make("div", {className: "dials"}, ...dials.map(dial)))

async function show(state, controlsAreCurrent) {
  const {graph, plots} = state, time = new Date().toLocaleTimeString()
  if (state.restarts > shown.restarts) event = `The graph restarted at ${time}.`
  else if (state.revision > shown.revision) event = `The graph was reloaded at ${time}.`
  shown = state
  document.title = `${graph.name}: kafflow monitor`
  byId("name").textContent = graph.name
  byId("about").textContent = graph.about
  announce(state.condition, state.why)
  if (!plots) return
  byId("board").hidden = false
  byId("tiles").replaceChildren(...state.tiles.map(tile))
  const more = plots.left_out ? [`${plots.left_out} more pictures are not shown.`] : []
  const notes = [...state.notes, ...more].map((note) => make("p", {className: "note"}, note))
  byId("notes").replaceChildren(...notes)
  // These are the report's own tables, whose text has been escaped.
  byId("summary").replaceChildren(...state.tables.map(({block, html}) =>
    make("div", {className: "card"}, heading(block, "so far"), make("div", {innerHTML: html}))))
  byId("times").innerHTML = state.times_html
  if (controlsAreCurrent) showControls(state.blocks, steer)
  await showPlots(plots)
}

async function enter() {
  const ticket = location.hash.slice(1)
  history.replaceState(null, "", location.pathname)
  if (!ticket) return
  try {
    sessionStorage.setItem("key", (await post("enter", {}, ticket)).key)
  } catch (error) {
    if (!sessionStorage.getItem("key")) throw error
  }
}

async function follow() {
  await enter()
  for (;;) {
    // A page that nobody can see asks for nothing, and the graph soon stops recording.
    while (document.hidden) await new Promise((resolve) => { document.onvisibilitychange = resolve })
    const before = orders
    await queue
    const state = await post("state", {edition: drawn.edition ?? null})
    await show(state, orders === before)
    if (orders !== before) continue
    await new Promise((resolve) => { setTimeout(wake = resolve, 1000 * state.wait_s) })
  }
}

// A new link that is pasted into this tab differs only after the #, which loads nothing.
onhashchange = () => location.reload()
Bokeh.set_log_level("warn")
follow().catch((error) => {
  announce(error instanceof Refusal ? "locked out" : "closed")
  if (!(error instanceof Refusal)) throw error
})
