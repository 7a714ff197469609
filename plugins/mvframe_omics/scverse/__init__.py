"""AnnData and MuData, the containers of scanpy and muon."""
