// A card for each block that can be steered.

import {byId, heading, make} from "./elements.js"

let layout, updaters = []

const nearest = (stops, value) =>
  stops.reduce((best, stop, i) => Math.abs(stop - value) < Math.abs(stops[best] - value) ? i : best, 0)

function switchRow(setting, set) {
  const box = make("input", {type: "checkbox", onchange: () => set(box.checked)})
  return [[box], ({value}) => { box.checked = value }]
}

function numberRow(setting, set) {
  let stops, isTyping = false, isDragged = false
  const field = make("input", {
    type: "text",
    placeholder: "none",
    oninput() { isTyping = true },
    onblur() { isTyping = false },
    onchange() {
      isTyping = false
      // The graph reads the text, and refuses it in its own words.
      set(field.value.trim() || null)
    },
  })
  const slider = make("input", {
    type: "range",
    ariaLabel: setting.name,
    onpointerdown() { isDragged = true },
    onpointerup() { isDragged = false },
    onpointercancel() { isDragged = false },
    oninput() { field.value = stops[slider.value] },
    onchange: () => set(stops[slider.value]),
  })
  function update(latest) {
    if (isTyping || isDragged) return
    stops = latest.stops
    Object.assign(slider, {max: stops.length - 1, value: nearest(stops, latest.value)})
    slider.hidden = stops.length < 2
    slider.ariaValueText = latest.value
    field.value = latest.value
  }
  return [[field, slider], update]
}

function card(block, steer) {
  const refusal = make("p", {className: "refusal", role: "alert", hidden: true})
  async function order(verb, more) {
    refusal.textContent = await steer({verb, block: block.name, ...more}) ?? ""
    refusal.hidden = !refusal.textContent
  }
  const rows = block.settings.map((setting) => {
    const set = (value) => order("set", {setting: setting.name, value})
    const [inputs, update] = (setting.type === "boolean" ? switchRow : numberRow)(setting, set)
    const title = [setting.description, setting.range].filter(Boolean).join("\n")
    return {row: make("label", {className: "setting", title}, setting.name, ...inputs), update}
  })
  const freeze = make("button", {
    hidden: block.frozen === null,
    onclick: () => order(block.frozen ? "thaw" : "freeze"),
  })
  const reset = make("button", {
    hidden: !block.can_reset,
    onclick: () => confirm(`Forget all that ${block.name} has learnt?`) && order("reset"),
  }, "Reset")
  function update(latest) {
    block = latest
    freeze.textContent = block.frozen ? "Frozen: thaw" : "Freeze"
    freeze.classList.toggle("frozen", Boolean(block.frozen))
    rows.forEach((each, i) => each.update(block.settings[i]))
  }
  const parts = [heading(block.name, block.type), ...rows.map(({row}) => row), freeze, reset, refusal]
  return {element: make("section", {className: "card"}, ...parts), update}
}

// `steer` takes an order, and gives the reason if it is refused.
export function showControls(all, steer) {
  const blocks = all.filter((block) => block.settings.length || block.frozen !== null)
  const latest = JSON.stringify(blocks, ["name", "type", "settings", "range", "can_reset"])
  if (latest !== layout) {
    const cards = blocks.map((block) => card(block, steer))
    byId("controls").replaceChildren(...cards.map(({element}) => element))
    byId("controls").hidden = !cards.length
    layout = latest
    updaters = cards.map(({update}) => update)
  }
  updaters.forEach((update, i) => update(blocks[i]))
}
