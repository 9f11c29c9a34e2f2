// A text area that saves every keystroke in sessionStorage. Streamlit's own sends its text only
// on blur, so a reload during typing would lose it.
const DRAFT_PREFIX = "rubricate/draft/";

function accessStorage(action) {
  try {
    return action(sessionStorage);
  } catch {
    return null; // Storage is disabled or full.
  }
}

export default function renderForm({ parentElement, data, setTriggerValue }) {
  const textArea = parentElement.querySelector("textarea");
  const draftKey = DRAFT_PREFIX + data.key;
  if (textArea.dataset.key !== draftKey) {
    textArea.dataset.key = draftKey;
    textArea.value = accessStorage((storage) => storage.getItem(draftKey)) ?? "";
  }
  function sendEvent(name, value) {
    window.lastPracticeEvent = { name, value, key: data.key, nonce: data.nonce };
    setTriggerValue(name, value);
  }
  // A restarted server drops the first event, while it loads the history. Events are idempotent.
  const lastEvent = window.lastPracticeEvent;
  if (lastEvent?.key === data.key && lastEvent.nonce !== data.nonce) {
    sendEvent(lastEvent.name, lastEvent.value);
  }
  textArea.rows = data.rowCount;
  textArea.oninput = () => accessStorage((storage) => storage.setItem(draftKey, textArea.value));
  parentElement.querySelector("#submit").onclick = () => {
    textArea.blur(); // Closes a phone's keyboard, which would cover the feedback.
    sendEvent("submitted", { text: textArea.value.toWellFormed?.() ?? textArea.value });
  };
  parentElement.querySelector("#clear").onclick = () => {
    if (!confirm("Remove all your answers and their feedback from this tab?")) return;
    textArea.value = "";
    accessStorage((storage) =>
      Object.keys(storage)
        .filter((key) => key.startsWith(DRAFT_PREFIX))
        .forEach((key) => storage.removeItem(key)),
    );
    sendEvent("cleared", true);
  };
}
