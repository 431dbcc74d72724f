// OHIF's segmentation mode, which can paint and export, with the MONAI Label panel added.

import { withOurPanel } from "./panel.js";
import { mendExports } from "./saving.js";
import { watchPainting } from "./segmentations.js";

const ID = "@ohif/mode-monai-label";
const PANEL = "@ohif/extension-monai-label.panelModule.monailabel";
const STYLES = new URL("panel.css", import.meta.url);
const BRUSH_MM = 3; // the stock 25 would cover a whole vertebra

export async function mode({ modeConfiguration, loadModules }) {
  document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: STYLES }));
  const [base] = await loadModules(["@ohif/mode-segmentation"]);
  const stock = base.modeFactory({ modeConfiguration }),
    [route] = stock.routes;
  const layoutTemplate = (context) => {
    const layout = route.layoutTemplate(context);
    withOurPanel(extensionManager.getModuleEntry(PANEL));
    layout.props.rightPanels.unshift(PANEL);
    layout.props.leftPanelClosed = true;
    return layout;
  };
  return {
    ...stock,
    id: ID,
    routeName: "monai-label",
    displayName: "ribvert",
    hangingProtocol: "mpr",
    extensions: { ...stock.extensions, "@ohif/extension-monai-label": "^3.0.0" },
    routes: [{ ...route, layoutTemplate }],
    onModeEnter(managers) {
      const { servicesManager } = managers;
      stock.onModeEnter(managers);
      chooseSeries(servicesManager.services.hangingProtocolService);
      for (const { options } of servicesManager.services.toolbarService.getButton("BrushTools").props.items)
        options.find(({ type }) => type === "range").value = BRUSH_MM;
      mendExports();
      watchPainting();
    },
  };
}

/** The series that the address names, or else the longest CT or MR: in three planes if OHIF can, and else in one. */
function chooseSeries(service) {
  const run = (service.stockRun ??= service.run.bind(service)),
    wanted = new URLSearchParams(location.search).get("series");
  const rank = (one) =>
    (one.SeriesInstanceUID === wanted) * 1e9 + ["CT", "MR"].includes(one.Modality) * 1e6 + (one.numImageFrames ?? 0);
  service.run = (context, _protocol, options) => {
    const displaySets = context.displaySets.toSorted((one, other) => rank(other) - rank(one));
    const protocol = displaySets[0].isReconstructable ? "mpr" : "default";
    const [{ seriesMatchingRules: rules }] = Object.values(service.getProtocolById(protocol).displaySetSelectors);
    const constraint = { equals: { value: displaySets[0].displaySetInstanceUID } };
    rules.splice(1, Infinity, { weight: 1000, attribute: "displaySetInstanceUID", constraint });
    return run(context, protocol, options);
  };
}
