// Opening another source: from the dialog, by a drop, or by a paste anywhere on the page.
import { $, h, showAlert, showDialog, soft } from "passlens/dom";

/** @import { DocumentStatus } from "../messages" */

const MAX_UPLOAD = 2 * 2 ** 30;
const PASTED = "pasted text";
const ABOUT =
  "A Relay or Relax dump, JSON, ONNX, TFLite or a trace. You can also drop a file or paste anywhere on the page. " +
  "Python and PyTorch archives are code, so they open from the command line only.";

export class Opener {
  text = "";
  usesTable = true; // the one that passlens was started with
  /** @type {DocumentStatus["offered_table"]} */
  offeredTable = "";

  /** @param {(action: string, body: Blob) => Promise<void>} start rejects if the source does not load */
  constructor(start) {
    this.start = start;
  }

  /** @type {(name: string, content: Blob) => Promise<void>} */
  async #upload(name, content) {
    /** @type {HTMLDialogElement} */ ($("dialog")).close();
    if (content.size > MAX_UPLOAD) {
      throw new Error(`${name} is larger than 2 GB, the limit for uploads. Give it on the command line.`);
    }
    return this.start(`upload?${new URLSearchParams({ name, table: this.usesTable ? "1" : "" })}`, content);
  }

  /** A text that does not load comes back in the dialog, where it can be mended. */
  paste(/** @type {string} */ text) {
    this.text = text;
    return this.#upload(PASTED, new Blob([text])).catch((error) => this.showDialog(error.message));
  }

  /** @param {DataTransfer} dropped */
  drop({ files: [file], items }) {
    const isFolder = [...items].find((item) => item.kind === "file")?.webkitGetAsEntry()?.isDirectory;
    if (isFolder) return showAlert(`${file.name} is a folder. Drop the one file in it that you want to open.`);
    return file && this.#upload(file.name, file).catch((error) => showAlert(error.message));
  }

  showDialog(complaint = "") {
    const text = h("textarea", {
      id: "pasted",
      value: this.text,
      placeholder: "Paste print(mod) output, a log of dumps, or TVM's JSON",
      spellcheck: false,
      oninput: (/** @type {{ target: HTMLTextAreaElement }} */ { target }) => {
        this.text = target.value;
      },
    });
    const onchange = (/** @type {{ target: { files: FileList } }} */ { target: { files } }) =>
      this.#upload(files[0].name, files[0]).catch((error) => this.showDialog(error.message));
    showDialog(
      "Open",
      [
        h("p", null, h("input", { type: "file", id: "file", onchange })),
        text,
        h("p", { id: "open-error", className: "bad", role: "alert" }, complaint),
        this.offeredTable && h("p", null, this.#tableChoice()),
        h("p", null, soft(ABOUT)),
      ],
      h("button", { className: "primary", id: "open-text", onclick: () => this.paste(this.text) }, "Open the text"),
    );
  }

  #tableChoice() {
    const onchange = (/** @type {{ target: HTMLSelectElement }} */ { target }) => {
      this.usesTable = !target.selectedIndex;
    };
    const options = [
      h("option", { selected: this.usesTable }, `${this.offeredTable}, from the command line`),
      h("option", { selected: !this.usesTable }, "none"),
    ];
    return h("label", null, "Pattern table ", h("select", { id: "open-table", onchange }, options));
  }
}
