# Off for a cluster that has the APIService already.
apiService: true
