// OHIF's segmentation mode, which can paint and export, with the MONAI Label panel added.

import { withOurPanel } from "./panel.js";
import { mendExports } from "./saving.js";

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
    },
  };
}

/** The one that the address names, or else the longest CT or MR. */
function chooseSeries(service) {
  const rules = service.getProtocolById("mpr").displaySetSelectors.activeDisplaySet.seriesMatchingRules,
    wanted = new URLSearchParams(location.search).get("series");
  const longer = [10, 30, 100, 200, 400].map((frames) => ({
    attribute: "numImageFrames",
    constraint: { greaterThan: { value: frames } },
  }));
  rules.splice(
    1,
    Infinity,
    { weight: 100, attribute: "SeriesInstanceUID", constraint: { equals: { value: wanted ?? "none" } } },
    { weight: 10, attribute: "Modality", constraint: { equals: { value: "CT" } } },
    { weight: 10, attribute: "Modality", constraint: { equals: { value: "MR" } } },
    ...longer,
  );
}
