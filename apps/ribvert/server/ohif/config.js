// OHIF's settings. Its only mode is ours, under the stock one's id, which it therefore replaces.

window.config = {
  routerBasename: "/ohif/",
  showStudyList: true,
  showLoadingIndicator: true,
  showCPUFallbackMessage: true,
  strictZSpacingForVolumeViewport: true,
  useSharedArrayBuffer: "FALSE",
  investigationalUseDialog: { option: "configure", days: 30 },
  extensions: [],
  modes: [
    {
      id: "@ohif/mode-monai-label",
      modeFactory: async (tools) => (await import("/ohif/ribvert/mode.js")).mode(tools),
    },
  ],
  defaultDataSourceName: "dicomweb",
  dataSources: [
    {
      namespace: "@ohif/extension-default.dataSourcesModule.dicomweb",
      sourceName: "dicomweb",
      configuration: {
        friendlyName: "Archive",
        name: "Archive",
        qidoRoot: "/proxy/dicom/qido",
        wadoRoot: "/proxy/dicom/wado",
        wadoUriRoot: "/proxy/dicom/wado",
        qidoSupportsIncludeField: true,
        supportsWildcard: true,
        imageRendering: "wadors",
        thumbnailRendering: "wadors",
        enableStudyLazyLoad: false,
        dicomUploadEnabled: true,
        // The archive gives these under its own address, which the browser may not reach.
        bulkDataURI: {
          enabled: true,
          transform: (uri) => uri.replace(/^https?:.*?(?=\/studies\/)/, "/proxy/dicom/wado"),
        },
      },
    },
  ],
};
