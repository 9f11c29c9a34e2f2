// Mirrors one string in sessionStorage, which belongs to one tab and never leaves the browser.
// A null `data.value` means that the server has not loaded the string yet.
export default function synchronizeStorage({ data, setStateValue }) {
  let storedValue = "";
  try {
    if (data.value === null) storedValue = sessionStorage.getItem(data.key) ?? "";
    else sessionStorage.setItem(data.key, data.value);
  } catch {
    // Storage is disabled or full. The page works without it until a reload.
  }
  if (data.value === null) setStateValue("loaded", { value: storedValue, nonce: data.nonce });
}
