// What viser's own controls cannot do. It runs once in each tab, and `page.py` calls it.
if (window.vitriol) return; // The tab has only connected again.

const guide = document.createElement("div");
guide.id = "frame-guide";
guide.style.cssText =
  "position:absolute;display:none;pointer-events:none;outline:1px solid #ccc;box-shadow:0 0 0 100vmax #0008";
let shot = null;
let loading = 0;

// Outline the shot's frame for as long as the view stands where its camera does.
function placeGuide(viewer) {
  const { camera, canvas } = viewer;
  const place = viewer.nodeRefFromName[""]?.worldToLocal(camera.position.clone());
  const isThere = shot && place && Math.hypot(...place.toArray().map((x, axis) => x - shot.position[axis])) < 1e-3;
  guide.style.display = isThere ? "block" : "none";
  if (!isThere) return;
  if (guide.parentNode !== canvas.parentNode) canvas.after(guide);
  canvas.parentNode.style.cssText += ";position:relative;overflow:hidden";
  const focal = canvas.clientHeight / 2 / Math.tan((camera.fov * Math.PI) / 360);
  const [left, right, bottom, top] = shot.sides.map((tangent) => tangent * focal);
  guide.style.left = `calc(50% + ${left}px)`;
  guide.style.top = `calc(50% - ${top}px)`;
  guide.style.width = `${right - left}px`;
  guide.style.height = `${top - bottom}px`;
}

function mend({ geometry, material }) {
  // Viser tone maps unlit glTF too, which would take its colours far from the legend's.
  if (material?.name === "unlit" && material.toneMapped) Object.assign(material, { toneMapped: false, needsUpdate: true });
  // The quad that splats share has two numbers a corner, and three.js would read three to bound it.
  if (geometry?.attributes?.position?.itemSize === 2 && !geometry.boundingSphere) {
    const empty = new geometry.constructor();
    empty.computeBoundingSphere();
    geometry.boundingSphere = Object.assign(empty.boundingSphere, { radius: Infinity });
  }
}

(function attach() {
  const viewer = window.__viserMutable;
  if (!viewer?.scene) return setTimeout(attach, 10);
  viewer.scene.onBeforeRender = () => {
    viewer.scene.traverse(mend);
    placeGuide(viewer);
  };
})();

// Viser's labels of text boxes and sliders name no input.
function tieLabels() {
  for (const label of document.querySelectorAll("label[for]")) {
    if (label.control) continue;
    const input = label.closest(".mantine-Flex-root")?.querySelector("input:not([type=hidden])");
    if (input?.id) label.htmlFor = input.id;
  }
}
new MutationObserver(tieLabels).observe(document.body, { childList: true, subtree: true });
tieLabels();

// The frame's box ends on the whole frame that is shown. Rounding any sooner would change what is being typed.
function roundFrame({ type, key, target }) {
  if ((type === "keydown" && key !== "Enter") || !target.matches?.(".mantine-NumberInput-input")) return;
  if (!target.value.includes(".") || !Number.isFinite(+target.value)) return;
  // React hears only of values that are set beneath its own setter.
  Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(target, Math.round(+target.value));
  target.dispatchEvent(new Event("input", { bubbles: true }));
}
for (const type of ["focusout", "keydown"]) document.addEventListener(type, roundFrame, true);

window.vitriol = {
  title(text) {
    document.title = text;
  },
  // Store a token once some glTFs have loaded, textures and all. A hidden tab's timers are slow, and nobody sees it.
  load({ paths, key, token }) {
    clearTimeout(loading);
    const isLoaded = (path) => window.__viserMutable?.nodeRefFromName[path]?.parent;
    if (document.hidden || paths.every(isLoaded)) localStorage.setItem(`viser-user:${key}`, token);
    else loading = setTimeout(vitriol.load, 4, { paths, key, token });
  },
  guide(given) {
    shot = given;
    window.__viserMutable?.requestRender();
  },
};
