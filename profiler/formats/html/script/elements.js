// Small parts of the page. Names and source are untrusted, so they only ever become text nodes or
// the values of attributes.

const $ = (id) => document.getElementById(id);
const present = (children) => children.flat(2).filter((child) => child || child === 0);
const fill = (element, ...children) => element.replaceChildren(...present(children));

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

const note = (...children) => el("span", { className: "note" }, ...children);
const swatch = (color, style = "") => el("i", { style: `background:var(--${color});${style}` });

function tierBar(tiers) {
  const part = (ticks, tier) => ticks > 0 && swatch(`tier${tier}`, `flex:${ticks / sum(tiers)}`);
  const title = describeTiers(tiers);
  return (
    title &&
    el("span", { className: "tiers", title, role: "img", ariaLabel: title }, tiers.map(part))
  );
}

// It is no tab stop, as Enter on its row follows it.
function link(changes, properties, ...children) {
  const anchor = el("a", { href: "#", tabIndex: -1, ...properties }, ...children);
  anchor.onpointerenter = anchor.onfocus = () => (anchor.href = urlWith(changes));
  anchor.onclick = (event) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // to open it in another tab
    event.preventDefault();
    anchor.closest(".grid")?.focus({ preventScroll: true }); // the link may be drawn anew
    go(changes);
  };
  return anchor;
}

// Runs the action for the key that was pressed, if there is one.
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.target !== element || event.altKey || event.ctrlKey || event.metaKey) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

// Makes some controls one tab stop, with the left and right arrows between them.
function rove(controls, current = controls[0]) {
  const usable = () => controls.filter((it) => !it.disabled && it.checkVisibility());
  for (const control of controls) {
    const step = (by) => () =>
      usable()
        .at((usable().indexOf(control) + by) % usable().length)
        .focus();
    control.tabIndex = control === current ? 0 : -1;
    control.addEventListener("focus", () =>
      controls.forEach((it) => (it.tabIndex = it === control ? 0 : -1)),
    );
    onKeys(control, { ArrowLeft: step(-1), ArrowRight: step(1) });
  }
}

// Buttons that set a key of the state. `titles` has a title for each choice, or a title and a hint.
function chooser(id, key, titles, also = {}) {
  const buttons = Object.entries(titles).map(([value, words]) => {
    const [text, title = ""] = [words].flat();
    const disabled = !CHOICES[key].includes(value);
    return el(
      "button",
      { value, title, disabled, onclick: () => go({ [key]: value, ...also }) },
      text,
    );
  });
  fill($(id), buttons);
  rove(buttons);
  watch(key, () => {
    for (const button of buttons) {
      button.ariaPressed = button.value === state[key];
      button.tabIndex = button.value === state[key] ? 0 : -1;
    }
    const chosen = buttons.find((button) => button.value === state[key]);
    $(id).scrollLeft = chosen.offsetLeft + chosen.offsetWidth - $(id).clientWidth + 24;
  });
}

function onResize(element, redraw) {
  new ResizeObserver(() => element.clientWidth && redraw()).observe(element);
}
