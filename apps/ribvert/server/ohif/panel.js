// The MONAI Label panel: it connects by itself, gives the server's reasons, and can save.

import { activeSeries, isUnsaved, show } from "./segmentations.js";
import { saveActive } from "./saving.js";
import { annotator, ask, news, rememberAnnotator, tell } from "./server.js";

/** The bundle does not export the panel's class, but the element that it renders names it. */
export function withOurPanel(entry) {
  if (entry.isOurs) return;
  const element = entry.component();
  const Panel = subclass(element.type, (type, props) => ({ ...element, type, props }));
  Object.assign(entry, { isOurs: true, component: () => ({ ...element, type: Panel }) });
}

function subclass(Stock, node) {
  return class extends Stock {
    constructor(props) {
      super(props);
      const stockClient = this.client;
      document.cookie = `MONAILABEL_SERVER_URL=${escape(`${location.origin}/`)}; samesite=strict`;
      this.client = () => Object.assign(stockClient(), { infer: this.infer, next_sample: nextSample });
      this.onInfo = this.connect;
      this.updateView = () => {};
    }

    componentDidMount() {
      this.connect();
      news.addEventListener("change", this.redraw);
    }

    componentWillUnmount() {
      news.removeEventListener("change", this.redraw);
    }

    redraw = () => this.forceUpdate();

    connect = async () => {
      try {
        const data = await (await ask("GET", "/info/")).json();
        const none = { modelLabelToIdxMap: {}, modelIdxToLabelMap: {}, modelLabelNames: {}, modelLabelIndices: {} };
        this.setState({ info: { ...none, models: [], labels: [], initialSegs: {}, data }, isDataReady: true });
      } catch (error) {
        tell(error.message, "error");
      }
    };

    infer = async (model, image, options) => {
      try {
        const series = activeSeries();
        if (isUnsaved(model, series) && !confirm(`Replace your unsaved changes to ${model}?`)) return {};
        tell(`Running ${model}…`);
        const source = [undefined, "auto"].includes(options.source) ? "latest" : options.source;
        const path = `/infer/${model}?${new URLSearchParams({ image: series.SeriesInstanceUID })}`;
        const form = await (await ask("POST", path, { ...options, source, result_extension: ".nrrd" }, {})).formData();
        await show(model, this.state.info.data.models[model].labels, series, form.get("image"));
        tell(summary(JSON.parse(form.get("params"))));
        return { status: 200 };
      } catch (error) {
        tell(error.message, "error");
        return {};
      }
    };

    render() {
      const name = node("input", {
        className: "actionInput",
        placeholder: "Your name",
        maxLength: 60,
        defaultValue: annotator(),
        onChange: ({ target }) => rememberAnnotator(target.value),
      });
      const save = node("button", { className: "actionButton", onClick: saveActive, children: "Save" });
      const row = node("div", { id: "ribvert-save", children: [name, save] });
      const message = node("p", {
        id: "ribvert-message",
        role: "status",
        "data-type": news.type,
        children: news.message,
      });
      const stock = super.render(),
        [, settings, title, tabs] = stock.props.children;
      // The last two tabs are for models that take prompts.
      const ours = tabs && node(tabs.type, { ...tabs.props, children: tabs.props.children.slice(0, 2) });
      return node(stock.type, { ...stock.props, children: [settings, title, ours, row, message] });
    }
  };
}

function summary({ source, found, warnings, fracture_search, vertebra_search, version, by }) {
  if (source === "correction") return `This is the correction by ${by}, version ${version}.`;
  return [`Result: ${found}.`, ...warnings, (fracture_search ?? vertebra_search)?.caveat].filter(Boolean).join(" ");
}

/** The stock form opens a study by replacing the address's last value. */
async function nextSample(strategy, options) {
  try {
    const data = await (await ask("POST", `/activelearning/${strategy}`, { ...options, archive_only: true })).json();
    if (!data.id) throw new Error("Every series is labelled, or open with someone else.");
    const study = new URLSearchParams(location.search).get("StudyInstanceUIDs");
    history.replaceState(history.state, "", `?${new URLSearchParams({ series: data.id, StudyInstanceUIDs: study })}`);
    return { status: 200, data };
  } catch (error) {
    tell(error.message, "error");
    return {};
  }
}
