// The theme, the menus, the keyboard shortcut and busy forms. It runs before the first paint.
"use strict";

{
  const root = document.documentElement;
  // Storage may be blocked. The choice then lasts for one page.
  try {
    root.dataset.theme = localStorage.getItem("remrag-theme") ?? "";
  } catch {}

  addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = next === system ? "" : next;
    try {
      localStorage.setItem("remrag-theme", root.dataset.theme);
    } catch {}
    dispatchEvent(new Event("themechange"));
  });

  const closeMenus = (inUse) => {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(inUse);
  };
  addEventListener("click", (event) => closeMenus(event.target));

  addEventListener("keydown", (event) => {
    if (event.key === "Escape") closeMenus(null);
    const field = document.querySelector("[data-shortcut]");
    if (event.key !== "/" || !field || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
    event.preventDefault();
    field.focus();
    field.select();
  });

  // A second click on a slow action would run it twice.
  addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    if (event.target.ariaBusy === "true") event.preventDefault();
    event.target.ariaBusy = "true";
  });
  addEventListener("pageshow", () => {
    for (const form of document.forms) form.ariaBusy = null;
    closeMenus(null);
  });
}
