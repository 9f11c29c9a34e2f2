// Scrolls the container whose Streamlit key is `data.key` into view, once per `data.version`.
const LAYOUT_TIMEOUT_MS = 1500;

export default function scrollToContainer({ parentElement, data }) {
  const container = document.querySelector(`.st-key-${data.key}`);
  if (!container || parentElement.scrolledVersion === data.version) return;
  parentElement.scrolledVersion = data.version;
  // The container grows while Streamlit renders its children.
  const observer = new ResizeObserver(() => {
    const isTall = container.offsetHeight > 0.8 * window.innerHeight;
    container.style.scrollMargin = "4rem 0 1rem";
    container.scrollIntoView({ block: isTall ? "start" : "nearest" });
  });
  observer.observe(container);
  setTimeout(() => observer.disconnect(), LAYOUT_TIMEOUT_MS);
}
