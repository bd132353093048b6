# A k3s node that receives external traffic. The network maps give this class a public address.
parameters:
  _net:
    public:
      interface: $<_param:interface>
  _k3s:
    external_network: public
    labels:
      ingress: 'true'
