// Making elements. Strings become text nodes, so a name is never read as markup.

export const byId = (id) => document.getElementById(id)

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties)
  element.append(...children)
  return element
}

export const heading = (title, aside) => make("h3", {}, title, " ", make("small", {}, aside))
